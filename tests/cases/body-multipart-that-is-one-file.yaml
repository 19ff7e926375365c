why: A multipart body whose whole schema is a file is sent as one part, with a boundary.
spec:
  openapi: '3.0.4'
  paths:
    /scans:
      post:
        operationId: uploadScan
        requestBody:
          content:
            multipart/form-data:
              schema: {type: string, format: binary}
calls:
- tool: uploadScan
  arguments: {body: 'data:image/png;name=map.png;base64,AP/+DQo='}
  expect_request:
    headers: {content-type: multipart/form-data}
    multipart:
    - {name: file, base64: AP/+DQo=, content_type: image/png, has_filename: true}
  expect_result: {is_error: false}
