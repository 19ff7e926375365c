why: In 3.0 a part's style is ignored, so an object stays one JSON part. A data URL names and types a file.
spec:
  openapi: 3.0.4
  paths:
    /logs:
      post:
        operationId: addLog
        requestBody:
          content:
            multipart/form-data:
              schema:
                type: object
                properties:
                  meta: {type: object}
                  pages: {type: array, items: {type: string, format: binary}}
              encoding:
                meta: {style: form}
                pages: {style: form, contentType: 'image/png, image/jpeg'}
calls:
- tool: addLog
  arguments:
    body: {meta: {day: 3}, pages: [AP8=, 'data:image/jpeg;name=b.jpg;base64,/wA=']}
  expect_request:
    body_contains: filename="b.jpg"
    multipart:
    - {name: meta, json: {day: 3}, content_type: application/json, has_filename: false}
    - {name: pages, base64: AP8=, content_type: image/png, has_filename: true}
    - {name: pages, base64: /wA=, content_type: image/jpeg}
  expect_result: {is_error: false}
- tool: addLog
  arguments:
    body: {pages: [not base64]}
  expect_request: none
  expect_result: {is_error: true, text_contains: [body.pages, base64]}
