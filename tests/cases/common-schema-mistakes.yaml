why: Mistakes that would make a tool impossible to call, or mislead a model, are read as they were meant.
spec:
  openapi: 3.0.4
  paths:
    /buoys:
      get:
        operationId: listBuoys
        parameters:
        - {name: code, in: query, schema: {type: string, pattern: '/^[A-Z]+$/'}}
        - {name: year, in: query, schema: {type: string, enum: [2030, 2031]}}
        - {name: size, in: query, schema: {type: integer, default: '20'}}
        - {name: kinds, in: query, schema: {type: array, enum: [bell, light]}}
tools:
  schema_lacks: {listBuoys: '"20"'}
calls:
- tool: listBuoys
  arguments: {code: AB, year: '2031', kinds: [bell]}
  expect_request:
    query: [[code, AB], [year, '2031'], [kinds, bell]]
  expect_result: {is_error: false}
- tool: listBuoys
  arguments: {code: ab, kinds: [horn]}
  expect_request: none
  expect_result: {is_error: true, text_contains: ['`code`', '`kinds[0]`']}
