why: An argument that is an array only through a reference and a composition still advertises items.
spec:
  openapi: 3.1.1
  paths:
    /ropes:
      put:
        operationId: setRopes
        requestBody:
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Ropes'}
  components:
    schemas:
      Ropes:
        anyOf:
        - {type: array, items: {type: string}}
        - {type: array, items: {type: integer}}
calls:
- tool: setRopes
  arguments: {body: '[1, 2]'}
  expect_request: {json: [1, 2]}
  expect_result: {is_error: false}
