openapi: 3.0.3
info: {title: Pet Store, version: 1}
servers: [{url: "https://{region}.example.com/v1", variables: {region: {default: eu}}}]
paths:
  /pets:
    get:
      operationId: pets/list
      summary: List pets
      description: Newest first.
      tags: [pets]
      parameters:
      - {name: limit, in: query, schema: {type: integer, default: 20}}
      - {name: tags, in: query, schema: &words {type: array, items: {type: string, pattern: '^\p{Alpha}++$'}}}
      - {name: ids, in: query, explode: false, schema: {<<: *words, items: {type: integer}}}
      - {name: filter, in: query, style: deepObject, explode: true, schema: {type: object}}
      - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
      - {name: X-Trace, in: header, schema: {type: string}}
      - {name: X-Api-Key, in: header, required: true, schema: {type: string}}
      - {name: session, in: cookie, schema: {type: string}}
      responses: {200: {description: The pets.}}
    post:
      operationId: pets/create
      requestBody: {$ref: "#/components/requestBodies/Pet"}
  /pets/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    put:
      requestBody: {$ref: "#/components/requestBodies/Pet"}
    patch:
      operationId: patchPet
      requestBody:
        required: true
        content:
          application/json-patch+json: {schema: {type: object}}
          application/merge-patch+json: {schema: {type: object}}
  /adoptions:
    post:
      operationId: adopt
      requestBody:
        content:
          application/json:
            schema: {oneOf: [{$ref: "#/components/schemas/Pet"}, {type: array, items: {type: string}}]}
  /payments:
    post:
      operationId: pay
      requestBody:
        content:
          application/x-www-form-urlencoded:
            encoding: {card: {style: deepObject, explode: true}}
            schema: {properties: {amount: {type: integer}, card: {type: object}, extra: {type: object}}}
  /photos:
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema: {type: object, properties: {photos: {type: array, items: {type: string, format: binary}}, note: {type: string}}}
    put:
      operationId: elsewhere
      servers: [{url: "https://uploads.example.com"}]
  /files/{path}:
    parameters: [{name: path, in: path, required: true, x-multi-segment: true, schema: {type: string}}]
    put:
      operationId: file
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
    post:
      operationId: file
      requestBody: {content: {application/xml: {schema: {$ref: "#/components/schemas/Pet"}}}}
  /broken:
    get:
      operationId: dangling
      parameters: [{name: a, in: query, schema: {$ref: "#/components/schemas/Gone"}}]
    post:
      operationId: loop
      parameters: [{$ref: "#/components/parameters/loop"}]
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: x-api-key}
  parameters:
    name: {name: name, in: path, required: true, schema: {type: string, readOnly: true}}
    loop: {$ref: "#/components/parameters/loop"}
  requestBodies:
    Pet:
      required: true
      content: {"*/*": {schema: {$ref: "#/components/schemas/Pet"}}}
  schemas:
    Named:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, example: Rex}
    Pet:
      type: object
      allOf:
      - $ref: "#/components/schemas/Named"
      - properties:
          owner: {type: string, enum: [me], nullable: true}
          children: {type: array, items: {$ref: "#/components/schemas/Pet"}}
