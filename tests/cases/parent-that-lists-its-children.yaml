why: A parent may list the children that extend it, and the discriminator picks the one that a value must fit.
spec:
  openapi: 3.0.4
  paths:
    /hulls:
      post:
        operationId: addHull
        requestBody:
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Hull'}
  components:
    schemas:
      Hull:
        type: object
        required: [kind]
        properties: {kind: {type: string}}
        discriminator: {propertyName: kind}
        oneOf: [{$ref: '#/components/schemas/Wood'}, {$ref: '#/components/schemas/Steel'}]
      Wood:
        allOf: [{$ref: '#/components/schemas/Hull'}, {properties: {planks: {type: integer}}}]
      Steel:
        allOf: [{$ref: '#/components/schemas/Hull'}, {required: [gauge]}]
calls:
- tool: addHull
  arguments: {body: {kind: Wood, planks: 9}}
  expect_request: {json: {kind: Wood, planks: 9}}
  expect_result: {is_error: false}
- tool: addHull
  arguments: {body: {kind: Wood, planks: many, gauge: 1}}
  expect_request: none
  expect_result: {is_error: true, text_contains: [body.planks]}
- tool: addHull
  arguments: {body: {kind: Steel}}
  expect_request: none
  expect_result: {is_error: true, text_contains: [body.gauge]}
