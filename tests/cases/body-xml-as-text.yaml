why: A body that is offered only as XML is text, whatever its schema says, and so is an XML reply.
spec:
  openapi: 3.0.4
  paths:
    /tides:
      put:
        operationId: setTide
        requestBody:
          content:
            application/xml:
              schema: {type: object, properties: {height: {type: number}}}
        responses:
          '200': {description: ok, content: {application/xml: {}}}
calls:
- tool: setTide
  arguments: {body: <tide>é</tide>}
  upstream: {headers: {content-type: application/xml}, text: <ok/>}
  expect_request:
    headers: {content-type: application/xml, accept: application/xml}
    text: <tide>é</tide>
  expect_result: {is_error: false, text_contains: [<ok/>]}
