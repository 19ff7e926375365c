why: allowReserved leaves reserved characters and escapes alone, but never what would end the value.
spec:
  openapi: 3.0.4
  paths:
    /fetch:
      get:
        operationId: fetch
        parameters:
        - {name: at, in: query, allowReserved: true, schema: {type: string}}
calls:
- tool: fetch
  arguments: {at: 'a/b:c,d%2F&e#f+g'}
  expect_request: {raw_query_contains: 'at=a/b:c,d%2F%26e%23f%2Bg'}
  expect_result: {is_error: false}
