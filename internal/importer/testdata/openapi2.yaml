swagger: "2.0"
info: {title: Pets, version: "1"}
host: pets.example.com
basePath: /v1
consumes: [application/json]
paths:
  /pets/{id}:
    parameters: [{$ref: "#/parameters/id"}]
    get:
      operationId: find
      parameters:
      - {name: csv, in: query, type: array, items: {type: string}}
      - {name: multi, in: query, type: array, items: {type: string}, collectionFormat: multi}
      - {name: tsv, in: query, type: array, items: {type: string}, collectionFormat: tsv}
    put:
      operationId: update
      parameters: [{name: pet, in: body, required: true, schema: {$ref: "#/definitions/Pet"}}]
  /login:
    post:
      operationId: login
      parameters:
      - {name: user, in: formData, type: string, required: true}
      - {name: scopes, in: formData, type: array, items: {type: string}, collectionFormat: ssv}
  /photos:
    post:
      operationId: upload
      parameters: [{name: photo, in: formData, type: file}]
parameters:
  id: {name: id, in: path, type: integer, minimum: 0, exclusiveMinimum: true}
definitions:
  Pet:
    properties:
      name: {type: string}
      port: {format: int-or-string, type: string}
