why: An exploded object's keys become parameters, an array in it repeats its key, and no key sets another parameter.
spec:
  openapi: 3.0.4
  paths:
    /boats:
      get:
        operationId: listBoats
        parameters:
        - {name: pageable, in: query, schema: {type: object}}
        - {name: owner, in: query, schema: {type: string}}
calls:
- tool: listBoats
  arguments:
    pageable: {page: 2, sort: ['name,asc', length], size: null}
  expect_request:
    query: [[page, '2'], [sort, 'name,asc'], [sort, length]]
  expect_result: {is_error: false}
- tool: listBoats
  arguments:
    pageable: {owner: [someone]}
  expect_request: none
  expect_result: {is_error: true, text_contains: [pageable, owner]}
