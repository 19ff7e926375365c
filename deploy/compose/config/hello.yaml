openapi: 3.1.1
info: {title: Hello, version: "1"}
paths:
  /readyz:
    get:
      operationId: isReady
      summary: Say whether the gateway is ready.
      responses:
        "200": {description: It is.}
