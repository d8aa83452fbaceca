openapi: 3.1.0
info:
  title: Toolcrib gateway
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: >-
    An agent's way to its tools. Request bodies other than files are JSON, of at
    most 8 MiB, and an unknown field is refused. Replies may gain fields.
servers:
- url: http://127.0.0.1:7420
security:
- {}
- token: []
- userToken: []
paths:
  /v1/tools:
    get:
      operationId: listTools
      summary: The view's tools.json
      parameters:
      - $ref: "#/components/parameters/ModelHeader"
      - $ref: "#/components/parameters/ModelQuery"
      - {name: If-None-Match, in: header, schema: {type: string}}
      responses:
        "200":
          description: The array to send as the provider's `tools`.
          headers:
            ETag: {required: true, description: Changes only when the bytes do., schema: {type: string}}
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Tools"}
        "304":
          description: The tools are those that the ETag names.
          headers:
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
        default: {$ref: "#/components/responses/Error"}
  /v1/instructions:
    get:
      operationId: getInstructions
      summary: What the tools' MCP servers want the model to know
      parameters:
      - $ref: "#/components/parameters/ModelHeader"
      - $ref: "#/components/parameters/ModelQuery"
      responses:
        "200":
          description: Text for the system prompt, which is empty if there is none. The view's budget includes its tokens.
          headers:
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
          content:
            application/json:
              schema:
                type: object
                required: [instructions, tokens]
                properties:
                  instructions: {type: string}
                  tokens: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /v1/call:
    post:
      operationId: callTool
      summary: Call a tool
      description: Hanging up cancels the call.
      parameters:
      - $ref: "#/components/parameters/ModelHeader"
      - $ref: "#/components/parameters/ModelQuery"
      - $ref: "#/components/parameters/SessionHeader"
      - $ref: "#/components/parameters/SessionQuery"
      - {name: traceparent, in: header, description: The W3C trace to join., schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CallRequest"}
            example: {name: discover_tools, arguments: {query: unpack an archive}}
      responses:
        "200":
          description: How the call ended, failures included. Give `text` to the model.
          headers:
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CallReply"}
            text/event-stream:
              schema:
                type: string
                description: >-
                  Sent if `Accept` names it. Each `output` event has an OutputEvent. The last event is `result`,
                  with a CallReply, or `error`, with the body of an error.
        default: {$ref: "#/components/responses/Error"}
  /v1/discover:
    post:
      operationId: discoverTools
      summary: Find tools for a task
      parameters:
      - $ref: "#/components/parameters/ModelHeader"
      - $ref: "#/components/parameters/ModelQuery"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DiscoverRequest"}
            example: {query: unpack an archive, limit: 5}
      responses:
        "200":
          description: The matches, best first.
          headers:
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Discovery"}
        default: {$ref: "#/components/responses/Error"}
  /v1/select:
    post:
      operationId: selectTools
      summary: Choose the tools for the next turn
      parameters:
      - $ref: "#/components/parameters/ModelHeader"
      - $ref: "#/components/parameters/ModelQuery"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SelectRequest"}
            example: {query: unpack an archive, mode: add, transport: stable}
      responses:
        "200":
          description: The selection, within the view's budget.
          headers:
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Selection"}
        default: {$ref: "#/components/responses/Error"}
  /v1/files/{path}:
    get:
      operationId: downloadFile
      summary: Download a file of the session's workspace
      description: The policy must grant the Read built-in.
      parameters:
      - $ref: "#/components/parameters/FilePath"
      - $ref: "#/components/parameters/Runner"
      - $ref: "#/components/parameters/SessionHeader"
      - $ref: "#/components/parameters/SessionQuery"
      responses:
        "200":
          description: The file. A reply that ends short of its Content-Length was cut off.
          headers:
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
          content:
            application/octet-stream: {}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: uploadFile
      summary: Create or replace a file of the session's workspace
      description: The policy must grant the Write built-in. An upload that is cut off leaves the old file.
      parameters:
      - $ref: "#/components/parameters/FilePath"
      - $ref: "#/components/parameters/Runner"
      - $ref: "#/components/parameters/SessionHeader"
      - $ref: "#/components/parameters/SessionQuery"
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "204":
          description: The file is in place.
          headers:
            Toolcrib-Revision: {$ref: "#/components/headers/Revision"}
        default: {$ref: "#/components/responses/Error"}
  /v1/session:
    delete:
      operationId: endSession
      summary: End a session, and delete its pods and files
      parameters:
      - $ref: "#/components/parameters/SessionHeader"
      - $ref: "#/components/parameters/SessionQuery"
      responses:
        "204": {description: "The session has ended on every runner, or did not exist."}
        default: {$ref: "#/components/responses/Error"}
  /mcp:
    post:
      operationId: mcp
      summary: MCP over streamable HTTP
      description: MCP's specification describes the messages, their headers and the GET stream of older protocol versions.
      parameters:
      - $ref: "#/components/parameters/ModelHeader"
      - $ref: "#/components/parameters/ModelQuery"
      - $ref: "#/components/parameters/SessionHeader"
      - $ref: "#/components/parameters/SessionQuery"
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: [object, array]}
            example: {jsonrpc: "2.0", id: 1, method: tools/list}
      responses:
        "200":
          description: The JSON-RPC response, alone or at the end of a stream.
          content:
            application/json:
              schema: {type: [object, array]}
            text/event-stream:
              schema: {type: string}
        "202": {description: A notification was accepted.}
        default:
          description: A JSON-RPC error, or an Error if the request was refused before it was read.
          content:
            application/json:
              schema: {type: object}
  /readyz:
    get:
      operationId: ready
      summary: Whether a snapshot is being served
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema:
                type: object
                required: [ready]
                properties:
                  ready: {const: true}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The gateway's own, if it was started with one. At a shared gateway, the user's.
    userToken:
      type: apiKey
      in: header
      name: Toolcrib-User-Token
      description: The token of the person for whom an agent makes the request, if the policy has users.
  parameters:
    FilePath:
      name: path
      in: path
      required: true
      description: The file's path in the workspace. Its slashes may be left as they are, or written as %2F.
      schema: {type: string, minLength: 1, maxLength: 4096}
    Runner:
      name: runner
      in: query
      description: The ToolRunner, if the policy grants the built-in on several.
      schema: {type: string}
    ModelHeader:
      name: Toolcrib-Model
      in: header
      description: Chooses the view, and the size of results, of one of the pod's models. The default is its own.
      schema: {type: string, minLength: 1, maxLength: 253}
    ModelQuery:
      name: model
      in: query
      description: The same, for a client that cannot set a header.
      schema: {type: string, minLength: 1, maxLength: 253}
    SessionHeader:
      name: Toolcrib-Session
      in: header
      description: Names the session. A request that names none is in its pod's own.
      schema: {$ref: "#/components/schemas/SessionName"}
    SessionQuery:
      name: session
      in: query
      description: The same, for a client that cannot set a header.
      schema: {$ref: "#/components/schemas/SessionName"}
  headers:
    Revision:
      required: true
      description: The revision from which the whole reply was made.
      schema: {type: integer}
  responses:
    Error:
      description: The request was refused, or could not be served.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
  schemas:
    SessionName: {type: string, pattern: "^[A-Za-z0-9_-][A-Za-z0-9._:@=+-]{0,127}$"}
    Names:
      type: array
      items: {type: string}
    Tools:
      description: Tool definitions in the view's format.
      type: array
      items: {type: object}
    Limit:
      description: The most matches; 0 means the default.
      type: integer
      minimum: 0
      maximum: 64
      default: 8
    CallRequest:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: {type: string}
        arguments: {type: [object, string, "null"], description: "An object, or its JSON text."}
        active:
          $ref: "#/components/schemas/Names"
          description: If given, a tool outside it is refused, also inside call_tool.
    CallReply:
      type: object
      required: [text, isError, status, truncated, cached]
      properties:
        text: {type: string}
        isError: {type: boolean, description: The status is neither ok nor running.}
        status:
          description: >-
            running means that a job goes on. outputLimit, memoryLimit and processLimit name the limit that ended the command.
            With invalidArguments, busy, denied, pendingApproval and rateLimited, the tool did not run.
          enum: [ok, running, failed, timeout, outputLimit, memoryLimit, processLimit, invalidArguments, busy, cancelled, denied, pendingApproval, rateLimited]
        exitCode: {type: integer}
        job: {type: string, description: The ID of the job that the reply is about.}
        approval: {type: string, description: "The ToolApproval that the call waits for, or was denied by."}
        retryAfter: {type: integer, description: The seconds until a call that is rateLimited may be made again.}
        truncated: {type: boolean, description: "Something was left out, and the text says what."}
        result: {type: string, description: "The id with which read_result reads the whole of a result that was cut."}
        cached: {type: boolean}
        structured: {description: "The result as JSON, if the tool gave one and it fits."}
        media:
          description: MCP content blocks, such as images, that fit.
          type: array
          items: {type: object}
        meta: {type: object, description: "The _meta of an MCP server's result."}
    OutputEvent:
      type: object
      required: [stream, text]
      properties:
        stream: {enum: [stdout, stderr]}
        text: {type: string, description: "As the command wrote it, terminal escapes included."}
        omitted: {type: integer, description: The bytes of output that were dropped just before this.}
    DiscoverRequest:
      type: object
      additionalProperties: false
      properties:
        query: {type: string, maxLength: 512}
        group: {type: string, description: "With no query, the group is listed."}
        limit: {$ref: "#/components/schemas/Limit"}
        transport: {enum: [subset, stable, deferred], description: Only deferred changes the reply.}
        callId: {type: string, maxLength: 256, description: "With deferred, the provider's ID for the model's search."}
        discovered: {$ref: "#/components/schemas/Names", description: "With deferred, the tools that are loaded already."}
    Discovery:
      type: object
      required: [names, matches]
      properties:
        names: {$ref: "#/components/schemas/Names"}
        matches:
          description: The definitions that there was room for.
          type: array
          items:
            type: object
            required: [name, inputSchema, score]
            properties:
              name: {type: string}
              description: {type: string}
              inputSchema: {type: object}
              group: {type: string}
              readOnly: {type: boolean}
              level: {enum: [Compact, Stub], description: Set when the definition was shortened.}
              score: {type: number, description: "A decision model's probability. Without one, scores compare only within a reply."}
        notice: {type: string}
        providerResult: {type: object, description: "With deferred, the answer to the model's search, which loads the tools in names."}
        degraded: {type: boolean, description: A ranking service that the policy names took no part.}
        degradedReason: {type: string}
        usage: {$ref: "#/components/schemas/Usage"}
    SelectRequest:
      type: object
      additionalProperties: false
      properties:
        query: {type: string, description: "It may be a whole message, of up to 32,768 characters. If nothing matches, the active tools stay."}
        group: {type: string, description: "With no query, the group is selected."}
        limit: {$ref: "#/components/schemas/Limit"}
        active: {$ref: "#/components/schemas/Names", description: The last selection's names.}
        discovered: {$ref: "#/components/schemas/Names", description: "A discovery's names, in place of a query. With deferred, those of all the conversation's discoveries."}
        mode: {enum: [replace, add], default: replace}
        transport: {enum: [subset, stable, deferred], default: subset}
    Selection:
      type: object
      required: [names, tools, tokens, budget, revision]
      properties:
        names: {$ref: "#/components/schemas/Names"}
        tools: {$ref: "#/components/schemas/Tools"}
        tokens: {type: integer}
        budget: {type: integer}
        revision: {type: integer}
        omitted: {$ref: "#/components/schemas/Names", description: "Wanted, but over the budget."}
        toolChoice: {type: object, description: "With the stable transport, the provider's way to name the callable tools."}
        availabilityMessage: {type: string, description: "With the stable transport, a note to append when the callable tools change."}
        degraded: {type: boolean}
        degradedReason: {type: string}
        usage: {$ref: "#/components/schemas/Usage"}
    Usage:
      description: What the ranking services said that the answer cost.
      type: object
      properties:
        embeddings: {$ref: "#/components/schemas/Tokens"}
        decisionModel: {$ref: "#/components/schemas/Tokens"}
    Tokens:
      type: object
      required: [inputTokens]
      properties:
        inputTokens: {type: integer}
        outputTokens: {type: integer}
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message, mayHaveRun]
          properties:
            mayHaveRun:
              description: False when the tool certainly did not run, so that the call can be sent again.
              type: boolean
            code:
              description: |
                - 400 badRequest: the request or a file's path is not valid, or the model has no view.
                - 401 unauthenticated: a token is missing or was refused.
                - 403 forbidden: the request looks like a web page's, or the policy or a file's permissions refuse it.
                - 403 notActive: the tool is not in `active`.
                - 403 denied, 409 pendingApproval, 429 rateLimited: the policy's rules stopped a file transfer.
                - 404 unknownTool, notFound; 405 methodNotAllowed: there is no such tool, file, route or method.
                - 413 tooLarge: the body is over 8 MiB, or the workspace's disk is full.
                - 422 notRunnable: the tool has no `run`, or its runner does not exist.
                - 422 overBudget: a stable or deferred selection cannot fit.
                - 500 internal; 502 providerFailed: a fault of Toolcrib's, or of a ranking service under `onError: Fail`.
                - 503 unavailable: there is no snapshot, runner or session, or the runner was lost during the call.
              enum:
              - badRequest
              - unauthenticated
              - forbidden
              - denied
              - pendingApproval
              - rateLimited
              - notActive
              - unknownTool
              - notFound
              - methodNotAllowed
              - tooLarge
              - notRunnable
              - overBudget
              - internal
              - providerFailed
              - unavailable
            message: {type: string}
