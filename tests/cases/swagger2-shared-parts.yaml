why: Swagger's shared parameters, x-nullable, tab-separated lists and HEAD replies work.
spec:
  swagger: '2.0'
  consumes: [application/vnd.dock+json]
  paths:
    /docks:
      parameters: [{$ref: '#/parameters/Zones'}]
      head: {operationId: probeDocks}
      put:
        operationId: setDock
        parameters: [{$ref: '#/parameters/Dock'}]
  parameters:
    Zones: {name: zones, in: query, type: array, items: {type: string}, collectionFormat: tsv}
    Dock:
      name: dock
      in: body
      schema: {type: object, properties: {keeper: {type: string, x-nullable: true}}}
calls:
- tool: setDock
  arguments: {zones: [a, b], body: {keeper: null}}
  expect_request:
    raw_query_contains: zones=a%09b
    headers: {content-type: application/vnd.dock+json}
    json: {keeper: null}
  expect_result: {is_error: false}
- tool: probeDocks
  upstream: {headers: {etag: '"v7"'}}
  expect_request: {method: HEAD, no_body: true}
  expect_result: {is_error: false, text_contains: ['etag: "v7"']}
