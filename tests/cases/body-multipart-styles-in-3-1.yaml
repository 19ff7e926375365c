why: From 3.1 on a part's style applies, and contentMediaType marks a file.
spec:
  openapi: 3.1.1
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
                  tags: {type: array}
                  scan: {anyOf: [{type: string, contentMediaType: application/pdf}, {type: 'null'}]}
              encoding:
                tags: {explode: false}
calls:
- tool: addLog
  arguments:
    body: {tags: [a b, c], scan: AP8=}
  expect_request:
    multipart:
    - {name: tags, text: 'a b,c'}
    - {name: scan, base64: AP8=, content_type: application/pdf, has_filename: true}
  expect_result: {is_error: false}
