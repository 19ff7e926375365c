# Printed by `toolgate schema --crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpservers.toolgate.dev
spec:
  group: toolgate.dev
  scope: Namespaced
  names:
    kind: McpServer
    plural: mcpservers
    singular: mcpserver
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: URL
      type: string
      jsonPath: .status.url
    - name: Tools
      type: integer
      jsonPath: .status.tools
    - name: Skipped
      type: integer
      jsonPath: .status.skipped
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Error
      type: string
      jsonPath: .status.error
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              template:
                type: string
                description: >-
                  Makes the server a tenant of this template. It then has no other key but
                  `values`.
                nullable: true
              values:
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
                description: The tenant's values, by name.
                nullable: true
              instructions:
                type: string
                description: Tells a model what the server is for.
                nullable: true
              auth:
                x-kubernetes-preserve-unknown-fields: true
                description: "Whose tokens are accepted. Required: `anonymous` must be written out."
                nullable: true
              sources:
                type: array
                items:
                  type: object
                  properties:
                    openapi:
                      x-kubernetes-preserve-unknown-fields: true
                      description: "An OpenAPI or Swagger document: its path or URL, or `inline`."
                      nullable: true
                    graphql:
                      type: string
                      description: The URL of a GraphQL service.
                      nullable: true
                    operations:
                      x-kubernetes-preserve-unknown-fields: true
                      description: "With `graphql`: one document or several, in which each named query or mutation is a tool."
                      nullable: true
                    schema:
                      x-kubernetes-preserve-unknown-fields: true
                      description: "With `graphql`: one document or several, as SDL or as the JSON of an introspection. By default the service is asked."
                      nullable: true
                    mcp:
                      type: string
                      description: The URL of an MCP server that speaks Streamable HTTP or HTTP+SSE.
                      nullable: true
                    command:
                      type: array
                      items:
                        type: string
                      description: "A program and its arguments: an MCP server to run as a child process."
                      nullable: true
                    env:
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                      description: >-
                        The environment of `command`. It inherits only `HOME`, `LOGNAME`, `PATH`,
                        `SHELL`, `TERM` and `USER`.
                      nullable: true
                    revision:
                      type: string
                      enum:
                      - "2024-11-05"
                      - "2025-03-26"
                      - "2025-06-18"
                      - "2025-11-25"
                      - "2026-07-28"
                      - null
                      description: >-
                        The only revision of MCP to speak with `mcp` or `command`. By default it is
                        negotiated.
                      nullable: true
                    module:
                      type: string
                      description: The name of a module that the program which embeds the gateway has registered.
                      nullable: true
                    name:
                      type: string
                      description: For selectors and logs. The default is `source1`, `source2` and so on.
                      nullable: true
                    base_url:
                      type: string
                      description: Replaces the spec's servers, path included.
                      nullable: true
                    naming:
                      type: string
                      enum:
                      - operation_id
                      - summary
                      - fastapi
                      description: "What the tools' names are made of: `operation_id`, `summary`, or `fastapi` for the id without its path and method."
                      nullable: true
                    prefix:
                      type: string
                      description: Put before each tool's name.
                      nullable: true
                    include:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: Globs over the served name, prefix included.
                          nullable: true
                        sources:
                          type: array
                          items:
                            type: string
                          description: Names of the server's sources.
                          nullable: true
                        tags:
                          type: array
                          items:
                            type: string
                          description: Tags of the operation.
                          nullable: true
                        methods:
                          type: array
                          items:
                            type: string
                          description: HTTP methods.
                          nullable: true
                        paths:
                          type: array
                          items:
                            type: string
                          description: Globs over the path as the spec writes it.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: Only these tools are served.
                      nullable: true
                    exclude:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: Globs over the served name, prefix included.
                          nullable: true
                        sources:
                          type: array
                          items:
                            type: string
                          description: Names of the server's sources.
                          nullable: true
                        tags:
                          type: array
                          items:
                            type: string
                          description: Tags of the operation.
                          nullable: true
                        methods:
                          type: array
                          items:
                            type: string
                          description: HTTP methods.
                          nullable: true
                        paths:
                          type: array
                          items:
                            type: string
                          description: Globs over the path as the spec writes it.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: These tools are not served.
                      nullable: true
                    overrides:
                      x-kubernetes-preserve-unknown-fields: true
                      description: "Changes to tools: a map by `operationId` or as in `GET /orders`, or a list whose entries select `tools`."
                      nullable: true
                    hidden:
                      type: array
                      items:
                        type: string
                      description: >-
                        Optional arguments that no tool of the source shows or accepts. `body.a.b`
                        reaches into the body.
                      nullable: true
                    overlays:
                      type: array
                      items:
                        type: string
                      description: Paths or URLs of OpenAPI Overlay documents, applied in order.
                      nullable: true
                    bind:
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          claim:
                            type: string
                            description: "A claim of the caller's token: its name, or a JSON Pointer."
                            nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                        required:
                        - claim
                        description: Where a bound parameter's value comes from.
                        nullable: true
                      description: >-
                        Parameters that are filled from the caller's token. `body.a.b` reaches into the
                        body.
                      nullable: true
                    unbound:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: Globs over the served name, prefix included.
                          nullable: true
                        sources:
                          type: array
                          items:
                            type: string
                          description: Names of the server's sources.
                          nullable: true
                        tags:
                          type: array
                          items:
                            type: string
                          description: Tags of the operation.
                          nullable: true
                        methods:
                          type: array
                          items:
                            type: string
                          description: HTTP methods.
                          nullable: true
                        paths:
                          type: array
                          items:
                            type: string
                          description: Globs over the path as the spec writes it.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: >-
                        With `bind`, these tools are served even if no binding reaches them. Any other
                        such tool is skipped.
                      nullable: true
                    credential:
                      type: object
                      properties:
                        bearer:
                          type: object
                          properties:
                            env:
                              type: string
                              nullable: true
                            file:
                              type: string
                              nullable: true
                            secret:
                              type: object
                              properties:
                                name:
                                  type: string
                                  nullable: true
                                key:
                                  type: string
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - key
                              description: One key of a Kubernetes Secret or ConfigMap.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          description: Where a secret is kept.
                          nullable: true
                        basic:
                          type: object
                          properties:
                            username:
                              type: string
                              nullable: true
                            password:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - username
                          - password
                          nullable: true
                        api_key:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The name of the header, query parameter or cookie.
                              nullable: true
                            in:
                              type: string
                              enum:
                              - header
                              - query
                              - cookie
                              nullable: true
                            value:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          - value
                          nullable: true
                        client_credentials:
                          type: object
                          properties:
                            token_url:
                              type: string
                              description: An http or https URL.
                              nullable: true
                            client_id:
                              type: string
                              nullable: true
                            client_secret:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                            client_auth:
                              type: string
                              description: >-
                                How the client authenticates. The default is `basic`, and `post` for
                                `on_behalf_of`.
                              nullable: true
                            audience:
                              type: string
                              nullable: true
                            resource:
                              type: string
                              description: The `resource` parameter of RFC 8707.
                              nullable: true
                            scopes:
                              type: array
                              items:
                                type: string
                              nullable: true
                            tls:
                              type: object
                              properties:
                                ca_file:
                                  type: string
                                  description: Authorities to trust in place of the system's.
                                  nullable: true
                                ca:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `ca_file`, kept as a secret.
                                  nullable: true
                                cert_file:
                                  type: string
                                  description: A client certificate chain.
                                  nullable: true
                                key_file:
                                  type: string
                                  description: The client certificate's private key.
                                  nullable: true
                                cert:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `cert_file`, kept as a secret.
                                  nullable: true
                                key:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `key_file`, kept as a secret.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Authorities to trust for `token_url`, in place of the system's.
                              nullable: true
                            proxy:
                              type: object
                              properties:
                                url:
                                  type: string
                                  description: An http or https URL.
                                  nullable: true
                                username:
                                  type: string
                                  nullable: true
                                password:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: Where a secret is kept.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - url
                              description: >-
                                An HTTP proxy. Without one, connections are direct whatever the environment
                                says.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - token_url
                          - client_id
                          - client_secret
                          nullable: true
                        token_exchange:
                          type: object
                          properties:
                            token_url:
                              type: string
                              description: An http or https URL.
                              nullable: true
                            client_id:
                              type: string
                              nullable: true
                            client_secret:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                            client_auth:
                              type: string
                              description: >-
                                How the client authenticates. The default is `basic`, and `post` for
                                `on_behalf_of`.
                              nullable: true
                            audience:
                              type: string
                              nullable: true
                            resource:
                              type: string
                              description: The `resource` parameter of RFC 8707.
                              nullable: true
                            scopes:
                              type: array
                              items:
                                type: string
                              nullable: true
                            tls:
                              type: object
                              properties:
                                ca_file:
                                  type: string
                                  description: Authorities to trust in place of the system's.
                                  nullable: true
                                ca:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `ca_file`, kept as a secret.
                                  nullable: true
                                cert_file:
                                  type: string
                                  description: A client certificate chain.
                                  nullable: true
                                key_file:
                                  type: string
                                  description: The client certificate's private key.
                                  nullable: true
                                cert:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `cert_file`, kept as a secret.
                                  nullable: true
                                key:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `key_file`, kept as a secret.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Authorities to trust for `token_url`, in place of the system's.
                              nullable: true
                            proxy:
                              type: object
                              properties:
                                url:
                                  type: string
                                  description: An http or https URL.
                                  nullable: true
                                username:
                                  type: string
                                  nullable: true
                                password:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: Where a secret is kept.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - url
                              description: >-
                                An HTTP proxy. Without one, connections are direct whatever the environment
                                says.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - token_url
                          - client_id
                          - client_secret
                          nullable: true
                        on_behalf_of:
                          type: object
                          properties:
                            token_url:
                              type: string
                              description: An http or https URL.
                              nullable: true
                            client_id:
                              type: string
                              nullable: true
                            client_secret:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                            client_auth:
                              type: string
                              description: >-
                                How the client authenticates. The default is `basic`, and `post` for
                                `on_behalf_of`.
                              nullable: true
                            audience:
                              type: string
                              nullable: true
                            resource:
                              type: string
                              description: The `resource` parameter of RFC 8707.
                              nullable: true
                            scopes:
                              type: array
                              items:
                                type: string
                              nullable: true
                            tls:
                              type: object
                              properties:
                                ca_file:
                                  type: string
                                  description: Authorities to trust in place of the system's.
                                  nullable: true
                                ca:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `ca_file`, kept as a secret.
                                  nullable: true
                                cert_file:
                                  type: string
                                  description: A client certificate chain.
                                  nullable: true
                                key_file:
                                  type: string
                                  description: The client certificate's private key.
                                  nullable: true
                                cert:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `cert_file`, kept as a secret.
                                  nullable: true
                                key:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `key_file`, kept as a secret.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Authorities to trust for `token_url`, in place of the system's.
                              nullable: true
                            proxy:
                              type: object
                              properties:
                                url:
                                  type: string
                                  description: An http or https URL.
                                  nullable: true
                                username:
                                  type: string
                                  nullable: true
                                password:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: Where a secret is kept.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - url
                              description: >-
                                An HTTP proxy. Without one, connections are direct whatever the environment
                                says.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - token_url
                          - client_id
                          - client_secret
                          nullable: true
                        signed_identity:
                          type: object
                          properties:
                            audience:
                              type: string
                              description: The token's `aud`. The default is the source's URL.
                              nullable: true
                            claims:
                              type: array
                              items:
                                type: string
                              description: Claims to copy from the caller's token, by name.
                              nullable: true
                            lifetime:
                              type: string
                              description: The default is 60s. It never outlasts the caller's token.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                        user_oauth:
                          type: object
                          properties:
                            authorize_url:
                              type: string
                              description: An http or https URL.
                              nullable: true
                            token_url:
                              type: string
                              description: An http or https URL.
                              nullable: true
                            revoke_url:
                              type: string
                              description: Where a token is revoked when its connection is removed (RFC 7009).
                              nullable: true
                            issuer:
                              type: string
                              description: |-
                                The `iss` that the authorization server's responses must have (RFC 9207). With discovery, the only
                                authorization server that an MCP server may name.
                              nullable: true
                            client_id:
                              type: string
                              nullable: true
                            client_secret:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Without one, the gateway is a public client.
                              nullable: true
                            client_auth:
                              type: string
                              description: How the secret is sent. The default is `basic`.
                              nullable: true
                            registration:
                              type: string
                              description: >-
                                How the gateway gets a client id at an authorization server that it has
                                discovered.
                              nullable: true
                            scopes:
                              type: array
                              items:
                                type: string
                              nullable: true
                            resource:
                              type: string
                              description: The `resource` parameter of RFC 8707.
                              nullable: true
                            parameters:
                              type: object
                              additionalProperties:
                                type: string
                                nullable: true
                              description: "More parameters for the authorization request, such as Google's `access_type: offline`."
                              nullable: true
                            tls:
                              type: object
                              properties:
                                ca_file:
                                  type: string
                                  description: Authorities to trust in place of the system's.
                                  nullable: true
                                ca:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `ca_file`, kept as a secret.
                                  nullable: true
                                cert_file:
                                  type: string
                                  description: A client certificate chain.
                                  nullable: true
                                key_file:
                                  type: string
                                  description: The client certificate's private key.
                                  nullable: true
                                cert:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `cert_file`, kept as a secret.
                                  nullable: true
                                key:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: The same as `key_file`, kept as a secret.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Authorities to trust for `token_url`, in place of the system's.
                              nullable: true
                            proxy:
                              type: object
                              properties:
                                url:
                                  type: string
                                  description: An http or https URL.
                                  nullable: true
                                username:
                                  type: string
                                  nullable: true
                                password:
                                  type: object
                                  properties:
                                    env:
                                      type: string
                                      nullable: true
                                    file:
                                      type: string
                                      nullable: true
                                    secret:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                          nullable: true
                                        key:
                                          type: string
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      required:
                                      - name
                                      - key
                                      description: One key of a Kubernetes Secret or ConfigMap.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: Where a secret is kept.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - url
                              description: >-
                                An HTTP proxy. Without one, connections are direct whatever the environment
                                says.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                        user_token:
                          type: object
                          properties:
                            help:
                              type: string
                              description: Tells the person where to get a token.
                              nullable: true
                            header:
                              type: string
                              description: The header whose whole value the token is. By default it is a bearer token.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                        aws_sigv4:
                          type: object
                          properties:
                            region:
                              type: string
                              nullable: true
                            service:
                              type: string
                              description: The service's signing name, such as `execute-api`, `s3` or `bedrock-agentcore`.
                              nullable: true
                            access_key_id:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                            secret_access_key:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                            session_token:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: For temporary keys.
                              nullable: true
                            web_identity:
                              type: object
                              properties:
                                role_arn:
                                  type: string
                                  nullable: true
                                token_file:
                                  type: string
                                  description: >-
                                    The file with the token that STS takes for the role's keys. It is read again
                                    when it changes.
                                  nullable: true
                                session_name:
                                  type: string
                                  description: The name that CloudTrail shows. The default is `toolgate`.
                                  nullable: true
                                sts_url:
                                  type: string
                                  description: The default is the region's own endpoint.
                                  nullable: true
                                tls:
                                  type: object
                                  properties:
                                    ca_file:
                                      type: string
                                      description: Authorities to trust in place of the system's.
                                      nullable: true
                                    ca:
                                      type: object
                                      properties:
                                        env:
                                          type: string
                                          nullable: true
                                        file:
                                          type: string
                                          nullable: true
                                        secret:
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                              nullable: true
                                            key:
                                              type: string
                                              nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                          - name
                                          - key
                                          description: One key of a Kubernetes Secret or ConfigMap.
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: The same as `ca_file`, kept as a secret.
                                      nullable: true
                                    cert_file:
                                      type: string
                                      description: A client certificate chain.
                                      nullable: true
                                    key_file:
                                      type: string
                                      description: The client certificate's private key.
                                      nullable: true
                                    cert:
                                      type: object
                                      properties:
                                        env:
                                          type: string
                                          nullable: true
                                        file:
                                          type: string
                                          nullable: true
                                        secret:
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                              nullable: true
                                            key:
                                              type: string
                                              nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                          - name
                                          - key
                                          description: One key of a Kubernetes Secret or ConfigMap.
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: The same as `cert_file`, kept as a secret.
                                      nullable: true
                                    key:
                                      type: object
                                      properties:
                                        env:
                                          type: string
                                          nullable: true
                                        file:
                                          type: string
                                          nullable: true
                                        secret:
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                              nullable: true
                                            key:
                                              type: string
                                              nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                          - name
                                          - key
                                          description: One key of a Kubernetes Secret or ConfigMap.
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: The same as `key_file`, kept as a secret.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  description: Authorities to trust for `sts_url`, in place of the system's.
                                  nullable: true
                                proxy:
                                  type: object
                                  properties:
                                    url:
                                      type: string
                                      description: An http or https URL.
                                      nullable: true
                                    username:
                                      type: string
                                      nullable: true
                                    password:
                                      type: object
                                      properties:
                                        env:
                                          type: string
                                          nullable: true
                                        file:
                                          type: string
                                          nullable: true
                                        secret:
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                              nullable: true
                                            key:
                                              type: string
                                              nullable: true
                                          x-kubernetes-preserve-unknown-fields: true
                                          required:
                                          - name
                                          - key
                                          description: One key of a Kubernetes Secret or ConfigMap.
                                          nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                      description: Where a secret is kept.
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - url
                                  description: >-
                                    An HTTP proxy. Without one, connections are direct whatever the environment
                                    says.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - role_arn
                              - token_file
                              description: A role to assume, in place of keys.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - region
                          - service
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: What goes upstream in place of the caller's token.
                      nullable: true
                    headers:
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                      description: "Sent with every call: text, a secret, or a claim of the caller's token."
                      nullable: true
                    spec_headers:
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                      description: Sent when fetching from the spec's origin, or for introspection.
                      nullable: true
                    refresh:
                      type: string
                      description: >-
                        How often a spec URL, a GraphQL schema or an MCP server is checked for changes.
                        The default is 1m.
                      nullable: true
                    tls:
                      type: object
                      properties:
                        ca_file:
                          type: string
                          description: Authorities to trust in place of the system's.
                          nullable: true
                        ca:
                          type: object
                          properties:
                            env:
                              type: string
                              nullable: true
                            file:
                              type: string
                              nullable: true
                            secret:
                              type: object
                              properties:
                                name:
                                  type: string
                                  nullable: true
                                key:
                                  type: string
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - key
                              description: One key of a Kubernetes Secret or ConfigMap.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          description: The same as `ca_file`, kept as a secret.
                          nullable: true
                        cert_file:
                          type: string
                          description: A client certificate chain.
                          nullable: true
                        key_file:
                          type: string
                          description: The client certificate's private key.
                          nullable: true
                        cert:
                          type: object
                          properties:
                            env:
                              type: string
                              nullable: true
                            file:
                              type: string
                              nullable: true
                            secret:
                              type: object
                              properties:
                                name:
                                  type: string
                                  nullable: true
                                key:
                                  type: string
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - key
                              description: One key of a Kubernetes Secret or ConfigMap.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          description: The same as `cert_file`, kept as a secret.
                          nullable: true
                        key:
                          type: object
                          properties:
                            env:
                              type: string
                              nullable: true
                            file:
                              type: string
                              nullable: true
                            secret:
                              type: object
                              properties:
                                name:
                                  type: string
                                  nullable: true
                                key:
                                  type: string
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - key
                              description: One key of a Kubernetes Secret or ConfigMap.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          description: The same as `key_file`, kept as a secret.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: TLS towards a service. Certificates are PEM.
                      nullable: true
                    proxy:
                      type: object
                      properties:
                        url:
                          type: string
                          description: An http or https URL.
                          nullable: true
                        username:
                          type: string
                          nullable: true
                        password:
                          type: object
                          properties:
                            env:
                              type: string
                              nullable: true
                            file:
                              type: string
                              nullable: true
                            secret:
                              type: object
                              properties:
                                name:
                                  type: string
                                  nullable: true
                                key:
                                  type: string
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - key
                              description: One key of a Kubernetes Secret or ConfigMap.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          description: Where a secret is kept.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - url
                      description: >-
                        An HTTP proxy. Without one, connections are direct whatever the environment
                        says.
                      nullable: true
                    timeout:
                      type: string
                      description: The time for the upstream to answer. The default is `limits.upstream_time`.
                      nullable: true
                    output_schema:
                      type: boolean
                      description: Advertises each tool's `outputSchema`.
                      nullable: true
                    verbatim_schemas:
                      type: boolean
                      description: >-
                        Lists an MCP server's schemas as it wrote them, and not in the plain form that
                        every client takes.
                      nullable: true
                    instructions:
                      type: boolean
                      description: |-
                        Passes on an MCP server's instructions or a spec's `info`. By default, an MCP server's are passed on unless the
                        server has its own or a lock applies.
                      nullable: true
                    scopes_from_spec:
                      type: boolean
                      description: Each tool also needs the scopes that the spec's `security` gives it.
                      nullable: true
                    pick_fields:
                      type: boolean
                      description: >-
                        Gives each tool the argument `_fields`, by which the model picks the fields of
                        the result.
                      nullable: true
                    max_result_size:
                      type: string
                      description: Larger results are cut, and say so. By default nothing is cut.
                      nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  description: A source of tools.
                description: Required, unless there is a `template`.
                nullable: true
              allow:
                x-kubernetes-preserve-unknown-fields: true
                description: "A call needs one of these rules. Required unless `auth` is `anonymous`: `all` must be written out."
                nullable: true
              deny:
                type: array
                items:
                  type: object
                  properties:
                    tools:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: Globs over the served name, prefix included.
                          nullable: true
                        sources:
                          type: array
                          items:
                            type: string
                          description: Names of the server's sources.
                          nullable: true
                        tags:
                          type: array
                          items:
                            type: string
                          description: Tags of the operation.
                          nullable: true
                        methods:
                          type: array
                          items:
                            type: string
                          description: HTTP methods.
                          nullable: true
                        paths:
                          type: array
                          items:
                            type: string
                          description: Globs over the path as the spec writes it.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: The default is all tools, or none in a rule that names `prompts` or `resources`.
                      nullable: true
                    prompts:
                      type: array
                      items:
                        type: string
                      description: Globs over the names of upstream MCP servers' prompts, prefix included.
                      nullable: true
                    resources:
                      type: array
                      items:
                        type: string
                      description: Globs over the URIs of upstream MCP servers' resources.
                      nullable: true
                    scopes:
                      type: array
                      items:
                        type: string
                      description: The token must have all of these.
                      nullable: true
                    claims:
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                      nullable: true
                    when:
                      type: string
                      description: A CEL expression over `args`, `claims` and `tool`.
                      nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  description: A rule applies when everything that it states holds.
                description: A call must meet none of these rules.
                nullable: true
              confirm:
                type: array
                items:
                  type: object
                  properties:
                    tools:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: Globs over the served name, prefix included.
                          nullable: true
                        sources:
                          type: array
                          items:
                            type: string
                          description: Names of the server's sources.
                          nullable: true
                        tags:
                          type: array
                          items:
                            type: string
                          description: Tags of the operation.
                          nullable: true
                        methods:
                          type: array
                          items:
                            type: string
                          description: HTTP methods.
                          nullable: true
                        paths:
                          type: array
                          items:
                            type: string
                          description: Globs over the path as the spec writes it.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: The default is all tools, or none in a rule that names `prompts` or `resources`.
                      nullable: true
                    prompts:
                      type: array
                      items:
                        type: string
                      description: Globs over the names of upstream MCP servers' prompts, prefix included.
                      nullable: true
                    resources:
                      type: array
                      items:
                        type: string
                      description: Globs over the URIs of upstream MCP servers' resources.
                      nullable: true
                    scopes:
                      type: array
                      items:
                        type: string
                      description: The token must have all of these.
                      nullable: true
                    claims:
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                      nullable: true
                    when:
                      type: string
                      description: A CEL expression over `args`, `claims` and `tool`.
                      nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  description: A rule applies when everything that it states holds.
                description: A call that meets one of these rules runs only when the person has agreed.
                nullable: true
              approve:
                type: array
                items:
                  type: object
                  properties:
                    tools:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: Globs over the served name, prefix included.
                          nullable: true
                        sources:
                          type: array
                          items:
                            type: string
                          description: Names of the server's sources.
                          nullable: true
                        tags:
                          type: array
                          items:
                            type: string
                          description: Tags of the operation.
                          nullable: true
                        methods:
                          type: array
                          items:
                            type: string
                          description: HTTP methods.
                          nullable: true
                        paths:
                          type: array
                          items:
                            type: string
                          description: Globs over the path as the spec writes it.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: The default is all tools.
                      nullable: true
                    scopes:
                      type: array
                      items:
                        type: string
                      description: The caller's token must have all of these.
                      nullable: true
                    claims:
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                      description: Those of the caller.
                      nullable: true
                    when:
                      type: string
                      description: A CEL expression over `args`, `claims` and `tool`.
                      nullable: true
                    by:
                      type: object
                      properties:
                        claims:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                          description: "`{}` admits everyone who meets the server's `auth.claims`."
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - claims
                      description: >-
                        Who may approve. They also meet the server's `auth.claims`, and are not the
                        caller.
                      nullable: true
                    expires:
                      type: string
                      description: How long after the request it can be decided, and its approval used.
                      nullable: true
                    notify:
                      type: object
                      properties:
                        url:
                          type: string
                          description: An http or https URL.
                          nullable: true
                        secret:
                          type: object
                          properties:
                            env:
                              type: string
                              nullable: true
                            file:
                              type: string
                              nullable: true
                            secret:
                              type: object
                              properties:
                                name:
                                  type: string
                                  nullable: true
                                key:
                                  type: string
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - key
                              description: One key of a Kubernetes Secret or ConfigMap.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          description: Signs each notification as Standard Webhooks do. It is `whsec_` and base64.
                          nullable: true
                        tls:
                          type: object
                          properties:
                            ca_file:
                              type: string
                              description: Authorities to trust in place of the system's.
                              nullable: true
                            ca:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: The same as `ca_file`, kept as a secret.
                              nullable: true
                            cert_file:
                              type: string
                              description: A client certificate chain.
                              nullable: true
                            key_file:
                              type: string
                              description: The client certificate's private key.
                              nullable: true
                            cert:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: The same as `cert_file`, kept as a secret.
                              nullable: true
                            key:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: The same as `key_file`, kept as a secret.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          description: TLS towards a service. Certificates are PEM.
                          nullable: true
                        proxy:
                          type: object
                          properties:
                            url:
                              type: string
                              description: An http or https URL.
                              nullable: true
                            username:
                              type: string
                              nullable: true
                            password:
                              type: object
                              properties:
                                env:
                                  type: string
                                  nullable: true
                                file:
                                  type: string
                                  nullable: true
                                secret:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      nullable: true
                                    key:
                                      type: string
                                      nullable: true
                                  x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - name
                                  - key
                                  description: One key of a Kubernetes Secret or ConfigMap.
                                  nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where a secret is kept.
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - url
                          description: >-
                            An HTTP proxy. Without one, connections are direct whatever the environment
                            says.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - url
                      description: A webhook that is told of each new request.
                      nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - by
                  description: >-
                    A rule applies when all that it states of `tools`, `scopes`, `claims` and
                    `when` holds.
                description: >-
                  A call that meets some of these rules runs only when a second person, who
                  satisfies them all, has approved it.
                nullable: true
              redact:
                type: array
                items:
                  type: object
                  properties:
                    fields:
                      type: array
                      items:
                        type: string
                      description: >-
                        Keys of JSON objects, at any depth and in any letter case. Content that is not
                        JSON is then withheld.
                      nullable: true
                    patterns:
                      type: array
                      items:
                        type: string
                        enum:
                        - email
                        - card
                        - iban
                        - us_ssn
                        - secret
                      nullable: true
                    regex:
                      type: string
                      description: A regular expression, which is matched against each string, key and number.
                      nullable: true
                    unless:
                      type: object
                      properties:
                        claims:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - claims
                      description: >-
                        The callers to whom the rule does not apply. Their arguments are still redacted
                        in the audit log.
                      nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  description: What a rule matches becomes `[redacted]`.
                description: Values that are masked in all that reaches a client, and in audited arguments.
                nullable: true
              rate_limits:
                type: array
                items:
                  type: object
                  properties:
                    per:
                      type: string
                      enum:
                      - caller
                      - server
                      nullable: true
                    requests:
                      type: integer
                      minimum: 1
                      description: Calls allowed in each window.
                      nullable: true
                    window:
                      type: string
                      description: A duration such as `250ms`, `30s` or `5m`.
                      nullable: true
                    tools:
                      type: object
                      properties:
                        names:
                          type: array
                          items:
                            type: string
                          description: Globs over the served name, prefix included.
                          nullable: true
                        sources:
                          type: array
                          items:
                            type: string
                          description: Names of the server's sources.
                          nullable: true
                        tags:
                          type: array
                          items:
                            type: string
                          description: Tags of the operation.
                          nullable: true
                        methods:
                          type: array
                          items:
                            type: string
                          description: HTTP methods.
                          nullable: true
                        paths:
                          type: array
                          items:
                            type: string
                          description: Globs over the path as the spec writes it.
                          nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: The default is all tools.
                      nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - per
                  - requests
                  - window
                nullable: true
              listing:
                type: string
                enum:
                - all
                - search
                description: "`search` lists a few fixed tools, through which a model finds and calls the others."
                nullable: true
              search:
                type: object
                properties:
                  pinned:
                    type: object
                    properties:
                      names:
                        type: array
                        items:
                          type: string
                        description: Globs over the served name, prefix included.
                        nullable: true
                      sources:
                        type: array
                        items:
                          type: string
                        description: Names of the server's sources.
                        nullable: true
                      tags:
                        type: array
                        items:
                          type: string
                        description: Tags of the operation.
                        nullable: true
                      methods:
                        type: array
                        items:
                          type: string
                        description: HTTP methods.
                        nullable: true
                      paths:
                        type: array
                        items:
                          type: string
                        description: Globs over the path as the spec writes it.
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    description: Tools that are listed as well.
                    nullable: true
                  synonyms:
                    type: object
                    additionalProperties:
                      type: array
                      items:
                        type: string
                      nullable: true
                    description: Each word or phrase, with those that mean the same.
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
                description: "Only with `listing: search`."
                nullable: true
              max_name_length:
                type: integer
                minimum: 0
                description: >-
                  Longer names of tools are shortened, to leave room for a prefix that a client
                  adds. The default is 64.
                nullable: true
              page_size:
                type: integer
                minimum: 1
                description: How many tools a page of the listing has. By default there is one page.
                nullable: true
              task_after:
                type: string
                description: >-
                  A call that is still running after this long becomes a task, for a client that
                  takes tasks. The default is 10s.
                nullable: true
              sessions:
                type: object
                properties:
                  idle_timeout:
                    type: string
                    description: A session without requests or an open stream ends after this long.
                    nullable: true
                  max:
                    type: integer
                    minimum: 0
                    description: How many sessions the server may have, over all replicas that share a `store`.
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
                description: >-
                  Gives clients of revisions before 2026-07-28 a session. `{}` turns it on with
                  the defaults.
                nullable: true
              legacy_sse:
                type: boolean
                description: >-
                  Also serves the HTTP+SSE transport of 2024-11-05, at `/server/<serverId>/sse`.
                  It needs `sessions`.
                nullable: true
              registry:
                type: object
                properties:
                  description:
                    type: string
                    description: What the server is for, in at most 100 characters.
                    nullable: true
                  title:
                    type: string
                    description: A name for people, in at most 100 characters.
                    nullable: true
                  version:
                    type: string
                    description: The default is `1.0.0`.
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
                required:
                - description
                description: Lists the server in the gateway's MCP registry, which anyone may read.
                nullable: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              url:
                type: string
              tools:
                type: integer
              skipped:
                type: integer
              skippedOperations:
                type: array
                items:
                  type: string
              warnings:
                type: array
                items:
                  type: string
              error:
                type: string
              conditions:
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
