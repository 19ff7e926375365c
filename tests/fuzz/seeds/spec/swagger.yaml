swagger: "2.0"
paths:
  /a:
    put:
      parameters:
        - {name: q, in: query, type: array, items: &text {type: string}}
        - {name: body, in: body, schema: {$ref: "#/definitions/A"}}
definitions:
  A: {discriminator: name, properties: {name: *text, next: {$ref: "#/definitions/A"}}}
