openapi: 3.1.0
info:
  title: Questlog
  version: "1"
  description: Each route's tag names the service that answers it. `questlog up` serves them all on one port.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:8080
security:
  - adminKey: []
paths:
  /v1/events:
    post:
      tags: [ingest]
      operationId: sendEvents
      summary: Send events
      description: >-
        Answers once Kafka has them. The body may be gzipped, and holds at most 16 MiB and 100,000 events.
        Sending an event again is harmless.
      security: [{gameKey: []}, {adminKey: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: event.schema.json
                - {type: array, items: {$ref: event.schema.json}}
          application/x-ndjson:
            schema: {type: string, description: One event on each line.}
      responses:
        "200":
          description: Every event is stored, in `events` or in `rejects`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/proposals:
    post:
      tags: [learner]
      operationId: proposeBoard
      summary: Draw and log a player's next board
      security: [{gameKey: []}, {adminKey: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BoardRequest"}}}
      responses:
        "200":
          description: The board, which is short if few quests were allowed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Board"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/players/{id}:
    get:
      tags: [learner]
      operationId: getPlayer
      summary: What the director knows of a player
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The player's state.
          content: {application/json: {schema: {$ref: "#/components/schemas/Player"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      tags: [ingest, learner, report]
      operationId: getStatus
      summary: How far the consumers are behind
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.yaml:
    get:
      tags: [ingest, learner, report]
      operationId: getOpenAPI
      summary: This document
      security: []
      responses:
        "200": {description: OpenAPI., content: {application/yaml: {}}}
  /v1/event.schema.json:
    get:
      tags: [ingest, learner, report]
      operationId: getEventSchema
      summary: The JSON Schema of an event
      security: []
      responses:
        "200": {description: JSON Schema., content: {application/schema+json: {}}}
  /healthz:
    get:
      tags: [ingest, learner, report]
      operationId: getHealth
      summary: Whether the process is alive
      security: []
      responses:
        "200": {description: It is.}
  /readyz:
    get:
      tags: [ingest, learner, report]
      operationId: getReadiness
      summary: Whether the process can answer its routes
      security: []
      responses:
        "200": {description: It can.}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      tags: [ingest, learner, report]
      operationId: getMetrics
      summary: Prometheus metrics
      responses:
        "200": {description: Prometheus text., content: {text/plain: {}}}
components:
  securitySchemes:
    gameKey: {type: http, scheme: bearer, description: Needed only if the service has keys.}
    adminKey: {type: http, scheme: bearer, description: Needed only if the service has keys.}
  responses:
    Error:
      description: After 429 or 503, wait for `Retry-After` seconds and send the same request again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: What is wrong and what to do.}
    Receipt:
      type: object
      additionalProperties: false
      required: [accepted, rejected]
      properties:
        accepted: {type: integer}
        rejected:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [index, error]
            properties:
              index: {type: integer, description: "The event's place in the request, from 0."}
              error: {type: string}
    Name: {type: [string, number], maxLength: 256, description: A number stands for its digits.}
    BoardRequest:
      type: object
      additionalProperties: false
      required: [player]
      properties:
        player: {$ref: "#/components/schemas/Name"}
        session: {$ref: "#/components/schemas/Name"}
        id: {$ref: "#/components/schemas/Name", description: "A retry with the same id gets the same board, logged once."}
        eligible: {type: array, items: {$ref: "#/components/schemas/Name"}, description: The only quests that may be shown.}
        exclude: {type: array, items: {$ref: "#/components/schemas/Name"}}
        active: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Name"}, description: The game's own word on what the player holds.}
    Board:
      type: object
      additionalProperties: false
      required: [proposal, quests, experiment, variant, director, propensity]
      properties:
        proposal: {type: string, description: Send it with each quest_accept.}
        quests:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, type, title]
            properties:
              id: {type: string}
              type: {type: string}
              title: {type: string}
        experiment: {type: string, description: Empty if the player is in none.}
        variant: {type: string}
        director: {type: string, enum: [random, cmab, adaptive]}
        propensity: {type: number, minimum: 0, maximum: 1, description: The probability of this mix of types.}
    Player:
      type: object
      additionalProperties: false
      required: [player, experiment, variant, director, staff, boards, accepted, active, beliefs]
      properties:
        player: {type: string}
        experiment: {type: string}
        variant: {type: string}
        director: {type: string, description: The director that would choose the next board.}
        staff: {type: boolean}
        boards: {type: integer}
        accepted: {type: integer}
        active: {type: array, items: {type: string}}
        beliefs:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [type, mean, low, high, evidence]
            properties:
              type: {type: string}
              shown: {type: integer}
              accepted: {type: integer}
              abandoned: {type: integer}
              mean: {type: number, description: The chance that the player accepts such a quest and does not abandon it.}
              low: {type: number, description: The lower end of a 90% interval.}
              high: {type: number}
              evidence: {type: number, description: "The showings that the belief rests on, older ones discounted."}
    Status:
      type: object
      additionalProperties: false
      required: [lag, lag_by_group, topic, partitions, config_refused, version]
      properties:
        lag: {type: integer, description: Records in the log that ingest or the learner has yet to finish.}
        lag_by_group: {type: object, additionalProperties: {type: integer}}
        topic: {type: string}
        partitions: {type: integer}
        config_refused: {type: boolean, description: The config's files hold something that could not be loaded.}
        version: {type: string}
