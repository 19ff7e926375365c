why: A querystring parameter, the cookie style, a shared media type and an additional method all work.
spec:
  openapi: 3.2.0
  paths:
    /charts:
      additionalOperations:
        COPY:
          operationId: copyCharts
          parameters:
          - name: filter
            in: querystring
            content:
              application/x-www-form-urlencoded: {$ref: '#/components/mediaTypes/Filter'}
          - {name: view, in: cookie, style: cookie, schema: {type: string}}
  components:
    mediaTypes:
      Filter:
        schema: {type: object, properties: {sea: {type: string}, depths: {type: array}}}
tools:
  arguments: {copyCharts: [filter, view]}
  annotations: {copyCharts: {readOnlyHint: false}}
calls:
- tool: copyCharts
  arguments: {filter: {sea: a & b, depths: [1, 2]}, view: 'x=/y'}
  expect_request:
    method: COPY
    query: [[sea, a & b], [depths, '1'], [depths, '2']]
    headers: {cookie: 'view=x=/y'}
  expect_result: {is_error: false}
