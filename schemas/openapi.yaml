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
      description: An id that has been used for another request is 409. If no quest is allowed, the answer is 422.
      security: [{gameKey: []}, {adminKey: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BoardRequest"}}}
      responses:
        "200":
          description: The board, which is short if few quests were allowed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Board"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/quests:
    get:
      tags: [learner]
      operationId: listQuests
      summary: What has been learned of each quest that the catalog can show
      responses:
        "200":
          description: The quests, by type and then by id.
          content: {application/json: {schema: {$ref: "#/components/schemas/Qualities"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/assignments:
    post:
      tags: [learner]
      operationId: getAssignments
      summary: What a player is served in each experiment, and of each flag
      description: Enrols the player where they are due, and logs nothing else. An unknown experiment is 404.
      security: [{gameKey: []}, {adminKey: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AssignmentRequest"}}}
      responses:
        "200":
          description: The assignments, by experiment.
          content: {application/json: {schema: {$ref: "#/components/schemas/Assignments"}}}
        default: {$ref: "#/components/responses/Error"}
  /ofrep/v1/evaluate/flags:
    post:
      tags: [learner]
      operationId: evaluateFlags
      summary: OpenFeature's bulk evaluation, of the experiments that enrol on request
      description: It enrols the player in each, unless the context's `questlog_enrol` is `on_read`.
      externalDocs: {url: "https://github.com/open-feature/protocol"}
      security: [{gameKey: []}, {adminKey: []}]
      responses:
        "200": {description: "A flag for each experiment, and one for each of its params."}
        "304": {description: The flags are those that `If-None-Match` names.}
        "400": {description: The context cannot be used.}
  /ofrep/v1/evaluate/flags/{key}:
    post:
      tags: [learner]
      operationId: evaluateFlag
      summary: OpenFeature's evaluation of one flag
      description: It enrols the player, in the variant that the context's `questlog_shown` names if that is open.
      externalDocs: {url: "https://github.com/open-feature/protocol"}
      security: [{gameKey: []}, {adminKey: []}]
      parameters:
        - {name: key, in: path, required: true, schema: {type: string}, description: "`tutorial` for the params, or `tutorial.steps` for one."}
      responses:
        "200": {description: The flag.}
        "400": {description: The context cannot be used.}
        "404": {description: There is no such flag.}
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
    delete:
      tags: [learner]
      operationId: erasePlayer
      summary: Erase a person, under all their ids
      description: Answers once they are gone, which takes a rewrite of the tables. It may be repeated.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/with"}
        - {$ref: "#/components/parameters/without"}
        - {$ref: "#/components/parameters/others"}
      responses:
        "409": {$ref: "#/components/responses/Unsettled"}
        "200":
          description: What was erased. The counts are 0 if nothing was held.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erased"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/players/{id}/export:
    get:
      tags: [learner]
      operationId: exportPlayer
      summary: All that is held about a person, under all their ids
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/with"}
        - {$ref: "#/components/parameters/without"}
        - {$ref: "#/components/parameters/others"}
      responses:
        "409": {$ref: "#/components/responses/Unsettled"}
        "200":
          description: One event on each line, and then one reject on each, with `player`, `rejected` (the reason), `received_at`, `source` and `raw`.
          content: {application/x-ndjson: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/config:
    get:
      tags: [report]
      operationId: getConfig
      summary: The config in force, in the shape of questlog.yaml, with the catalog's rows as `quests`
      responses:
        "200":
          description: Its revision is the `ETag`.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/config/history:
    get:
      tags: [report]
      operationId: getConfigHistory
      summary: The latest 100 revisions, newest first
      parameters:
        - {name: before, in: query, schema: {type: integer}, description: Only those before this one.}
      responses:
        "200":
          description: Who changed what, when and why.
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/config/rollback:
    post:
      tags: [report]
      operationId: rollBackConfig
      summary: Put an earlier revision in force again, as a new one
      parameters: &editing
        - {name: If-Match, in: header, schema: {type: string}, description: "The `ETag` that the edit was made from. If the config has moved on, the answer is 412."}
        - {name: reason, in: query, schema: {type: string, maxLength: 2000}, description: "Why, for the history."}
        - {name: dry_run, in: query, schema: {type: boolean}, description: "Save nothing, and say who would be affected."}
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [revision], properties: {revision: {type: integer}, reason: {type: string}}}}}
      responses: &saved
        "200":
          description: What changed. An edit that changes nothing makes no revision.
          content: {application/json: {schema: {$ref: "#/components/schemas/Saved"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/config/{collection}/{id}:
    parameters:
      - {name: collection, in: path, required: true, schema: {type: string, examples: [experiments, flags, metrics, quests, boards]}}
      - {name: id, in: path, required: true, schema: {type: string}}
    put:
      tags: [report]
      operationId: putConfigItem
      summary: Add or replace one item of the config
      parameters: *editing
      requestBody:
        required: true
        content: {application/json: {schema: {description: "The item, with the fields that it has in questlog.yaml, or for a quest its cells by column."}}}
      responses: *saved
    delete:
      tags: [report]
      operationId: deleteConfigItem
      summary: Remove one item of the config
      parameters: *editing
      responses: *saved
  /v1/experiments:
    get:
      tags: [report]
      operationId: listExperiments
      summary: The experiments that can be reported
      responses:
        "200":
          description: Each, with its latest stored verdict.
          content: {application/json: {schema: {$ref: "#/components/schemas/Experiments"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/experiments/{id}:
    get:
      tags: [report]
      operationId: getReport
      summary: An experiment's report
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: control, in: query, schema: {type: string}, description: The variant to compare the others with.}
        - {name: primary, in: query, schema: {type: string}, description: The metric that the verdict rests on.}
        - {name: paired, in: query, schema: {type: boolean}, description: "Compare each player with themselves, for a crossover playtest."}
        - {name: from, in: query, schema: {type: string}, description: Count only events from this date or time.}
        - {name: to, in: query, schema: {type: string}, description: Count only events before this date or time.}
        - {name: by, in: query, schema: {type: string}, description: "Also report on slices of the players, by a context field or a trait that they had when assigned."}
      responses:
        "200":
          description: The same as `questlog report --format json`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/metrics/{name}:
    get:
      tags: [report]
      operationId: getMetric
      summary: A metric by day, outside any experiment
      description: 404 for an unknown metric, 410 if all the events that it reads have expired, and 422 if its SQL or its story is at fault.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "Any metric, a funnel, or retention_day_N for N up to 365."}
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - $ref: "#/components/parameters/By"
        - $ref: "#/components/parameters/Only"
        - $ref: "#/components/parameters/Players"
      responses:
        "200":
          description: The figures of everyone and of each group, over all the days and on each.
          content: {application/json: {schema: {$ref: "#/components/schemas/Metric"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/funnels/{name}:
    get:
      tags: [report]
      operationId: getFunnel
      summary: How far players came through a funnel
      description: 404 for an unknown funnel, and 410 if all the events that it reads have expired.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}, description: "A funnel of the config, or any name if `step` is given."}
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - $ref: "#/components/parameters/By"
        - $ref: "#/components/parameters/Only"
        - $ref: "#/components/parameters/Players"
        - {name: step, in: query, schema: {type: array, items: {type: string}}, description: "Each step of a funnel that is not in the config, as `purchase` or `level_complete where event.level == 1`."}
        - {name: within, in: query, schema: {type: string}, description: "How long a player has from the first step, such as `24h`. By default they have until `to`."}
      responses:
        "200":
          description: The players at each step, of everyone and of each group.
          content: {application/json: {schema: {$ref: "#/components/schemas/Funnel"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/stories/{id}/forecast:
    post:
      tags: [learner]
      operationId: forecastStory
      summary: How a playthrough is likely to go on
      description: Logs nothing. 404 if the story has not been trained, and 422 if an action is not possible in it.
      security: [{gameKey: []}, {adminKey: []}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ForecastRequest"}}}
      responses:
        "200":
          description: The chance of each next choice, of quitting and of each ending, also given each choice.
          content: {application/json: {schema: {$ref: "#/components/schemas/Forecast"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models/{story}:
    get:
      tags: [report]
      operationId: getModels
      summary: A story's current player models
      parameters:
        - {name: story, in: path, required: true, schema: {type: string}}
        - {name: player, in: query, schema: {type: string}, description: Also say which style fits this player best.}
      responses:
        "200":
          description: The models, and the player's style if one was named.
          content: {application/json: {schema: {$ref: "#/components/schemas/Models"}}}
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
      summary: The OpenAPI description of these routes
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
  /v1/questlog.schema.json:
    get:
      tags: [ingest, learner, report]
      operationId: getConfigSchema
      summary: The JSON Schema of the config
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
    adminKey: {type: http, scheme: bearer, description: "An admin's key, or one with a role that docs/routes.md lists for the route. Needed only if the service has keys."}
  parameters:
    From: {name: from, in: query, schema: {type: string}, description: "The first date or time. By default it is 30 days before `to`, or 60 for a metric that is counted from first play."}
    To: {name: to, in: query, schema: {type: string}, description: The first date or time left out. By default it is the end of the latest day with play.}
    By: {name: by, in: query, schema: {type: string}, description: "A field of the sessions' context. Its 12 commonest values each get a group, and the rest are `(other)`."}
    Only: {name: only, in: query, schema: {type: array, items: {type: string}}, description: "A field of the context and its value, as `platform=ios`. A field that is named twice may have either value."}
    Players: {name: players, in: query, schema: {enum: [all, new]}, description: "`new` leaves out those who first played before `from`. It is the default for a funnel."}
    with: {name: with, in: query, schema: {type: array, items: {type: string}}, description: "An id or a reject that is in doubt, and is this person's."}
    without: {name: without, in: query, schema: {type: array, items: {type: string}}, description: One that is not.}
    others: {name: others, in: query, schema: {enum: [with, without]}, description: The same for all others that are in doubt.}
  responses:
    Unsettled:
      description: Nothing was done, as it is not known whether some ids or rejects are this person's.
      content:
        application/json:
          schema:
            type: object
            required: [error, unsettled]
            properties:
              error: {type: string}
              unsettled: {type: array, items: {type: object, required: [name, why], properties: {name: {type: string}, why: {type: string}}}}
    Error:
      description: After 429 or 503, wait for `Retry-After` seconds and send the same request again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: What is wrong and what to do.}
    Erased:
      type: object
      additionalProperties: false
      required: [ids, events, rejects]
      properties:
        ids: {type: array, items: {type: string}, description: All the ids that the person went by.}
        events: {type: integer}
        rejects: {type: integer}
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
    Context:
      type: object
      maxProperties: 32
      propertyNames: {minLength: 1, maxLength: 64}
      additionalProperties: {type: [string, number, boolean, "null"], maxLength: 256}
      description: What the game knows of the player, such as their platform or level.
    Changes:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [item]
        properties:
          item: {type: string, examples: [staff, experiments/tutorial]}
          before: {description: Absent if the item was added.}
          after: {description: Absent if it was removed.}
    Saved:
      type: object
      additionalProperties: false
      required: [revision, changes]
      properties:
        revision: {type: integer, description: The one in force afterwards.}
        changes: {$ref: "#/components/schemas/Changes"}
        effects: {type: array, items: {type: object, properties: {item: {type: string}, text: {type: string}}}}
    History:
      type: object
      required: [revisions]
      properties:
        revisions:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [revision, time, author, reason, changes]
            properties:
              revision: {type: integer}
              time: {type: string, format: date-time}
              author: {type: string}
              reason: {type: string}
              changes: {$ref: "#/components/schemas/Changes"}
    AssignmentRequest:
      type: object
      additionalProperties: false
      required: [player]
      properties:
        player: {$ref: "#/components/schemas/Name"}
        session: {$ref: "#/components/schemas/Name"}
        context: {$ref: "#/components/schemas/Context"}
        experiments: {type: array, items: {$ref: "#/components/schemas/Name"}, description: "With neither this nor `flags`, all that enrol on request."}
        flags: {type: array, items: {$ref: "#/components/schemas/Name"}, description: "By default, all of them. An unknown one is left out of the answer."}
    Assignments:
      type: object
      additionalProperties: false
      required: [assignments]
      properties:
        assignments: {type: object, additionalProperties: {$ref: "#/components/schemas/Assignment"}}
        flags: {type: object, description: Each flag's value. It is left out if there is none.}
    Assignment:
      type: object
      additionalProperties: false
      required: [variant, params, enrolled, reason]
      properties:
        variant: {type: string, description: "The player's own if they are enrolled, and otherwise the control or the winner."}
        params: {type: object}
        enrolled: {type: boolean}
        reason: {enum: [split, winner, holdout, not_started, ended, when, traffic, layer, stopped, removed, not_yet, rollout, override, unit]}
    BoardRequest:
      type: object
      additionalProperties: false
      required: [player]
      properties:
        player: {$ref: "#/components/schemas/Name"}
        session: {$ref: "#/components/schemas/Name"}
        id: {$ref: "#/components/schemas/Name", description: "A retry with the same id gets the same board, logged once."}
        context: {$ref: "#/components/schemas/Context"}
        board: {$ref: "#/components/schemas/Name", description: One of the config's boards. Leave it out for the default one.}
        goals: {type: array, maxItems: 32, items: {$ref: "#/components/schemas/Name"}, description: The reward items that the player is after.}
        prefetch: {type: boolean, description: The board counts only once a board_view event says that it was opened.}
        eligible: {type: array, items: {$ref: "#/components/schemas/Name"}, description: The only quests that may be shown.}
        exclude: {type: array, items: {$ref: "#/components/schemas/Name"}}
        active: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Name"}, description: The game's own word on what the player holds.}
    Board:
      type: object
      additionalProperties: false
      required: [proposal, board, quests, experiment, variant, director, propensity]
      properties:
        proposal: {type: string, description: Send it with each quest_accept.}
        board: {type: string}
        refreshes_at: {type: string, format: date-time, description: "For a board with a refresh, when a request stops getting this one."}
        quests:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, type, title, tags, rewards, data, propensity]
            properties:
              id: {type: string}
              type: {type: string}
              title: {type: string}
              tags: {type: object, additionalProperties: {type: string}}
              rewards:
                type: array
                items: {type: object, required: [item], properties: {item: {type: string}, amount: {type: number}}}
              data: {type: object, additionalProperties: {type: string}}
              propensity: {type: number, minimum: 0, maximum: 1, description: The chance that the quest had of being on this board.}
        experiment: {type: string, description: Empty if the player is in none.}
        variant: {type: string}
        director: {type: string, enum: [random, cmab, adaptive]}
        propensity: {type: number, minimum: 0, maximum: 1, description: The probability of this mix of types.}
    Qualities:
      type: object
      required: [goal, quests]
      properties:
        goal:
          type: object
          description: What adaptive aims at.
          additionalProperties: false
          required: [name, lower_is_better, boards, steering]
          properties:
            name: {type: string}
            lower_is_better: {type: boolean}
            boards: {type: integer, description: How many the effects were learned from.}
            steering: {type: boolean, description: "Whether the effects are clear enough to go by. If not, adaptive aims at quests finished."}
            why: {type: string, description: Why they are not.}
        quests:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [quest, known, accept, finish, suits, effect, against_usual]
            properties:
              quest: {type: string}
              known: {type: boolean, description: Whether any board with it has been learned from.}
              accept: {$ref: "#/components/schemas/Interval", description: That a player drawn at random accepts it.}
              finish:
                description: That they then finish it. Null if the game reports no endings.
                oneOf: [{$ref: "#/components/schemas/Interval"}, {type: "null"}]
              effect:
                description: What taking it on does to the goal, whether it is then finished or not, with a 95% interval. Null if that is not known.
                oneOf: [{$ref: "#/components/schemas/Interval"}, {type: "null"}]
              against_usual:
                description: How far that is above the effect of the catalog's average quest, which is known far better.
                oneOf: [{$ref: "#/components/schemas/Interval"}, {type: "null"}]
              suits:
                type: array
                description: The context values with which its odds of an accept are clearly higher.
                items: {type: object, required: [field, value, odds], properties: {field: {type: string}, value: {type: string}, odds: {type: number}}}
    Interval:
      type: object
      description: An estimate with its 95% interval.
      required: [mean, low, high]
      properties: {mean: {type: number}, low: {type: number}, high: {type: number}}
    Player:
      type: object
      additionalProperties: false
      required: [player, experiment, variant, director, staff, boards, accepted, active, beliefs]
      properties:
        player: {type: string}
        experiment: {type: string}
        variant: {type: string}
        director: {type: string, description: The director that would choose the next board.}
        ids: {type: array, items: {type: string}, description: "The person's account, then its guests."}
        assignments: {type: object, additionalProperties: {$ref: "#/components/schemas/Assignment"}, description: As for a request with no context that enrols nobody.}
        staff: {type: boolean}
        traits: {type: object, additionalProperties: {type: number}, description: The latest that player_profile events gave.}
        boards: {type: integer}
        accepted: {type: integer}
        active: {type: array, items: {type: string}}
        active_by_board: {type: object, additionalProperties: {type: array, items: {type: string}}, description: "The same quests, by the name of the board that each came from."}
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
              expired: {type: integer}
              mean: {type: number, description: The chance that the player accepts and finishes a middling quest of the type.}
              low: {type: number, description: The lower end of a 90% interval.}
              high: {type: number}
              evidence: {type: number, description: "The showings that the belief rests on, older ones discounted."}
    Experiments:
      type: object
      required: [experiments]
      properties:
        experiments:
          type: array
          items:
            type: object
            required: [experiment, defined, start, end, players, outcome, summary, computed_at]
            properties:
              experiment: {type: string}
              defined: {type: boolean, description: False if no config has had it.}
              state: {enum: [scheduled, running, ended, shipped, ""]}
              traffic: {type: [number, "null"], description: "The share of qualifying players that it enrols, from 0 to 1."}
              winner: {type: string}
              start: {type: [string, "null"], format: date-time}
              end: {type: [string, "null"], format: date-time}
              players: {type: integer}
              days: {type: integer}
              outcome: {type: string}
              headline: {type: string}
              harmed: {type: array, items: {type: string}}
              worse_variants: {type: array, items: {type: string}}
              failed_checks: {type: object, additionalProperties: {type: string}, description: "What each failed health check says, by its name."}
              summary: {type: string}
              computed_at: {type: [string, "null"], format: date-time}
              stale: {type: boolean, description: "True if the facts or the config have changed since, and a refresh is yet to take that in."}
              tone: {type: string, description: The colour that the site gives the headline.}
              notes: {type: array, items: {type: string}, description: "What else bears on who is served it, such as a stopped variant or a layer."}
    Report:
      type: object
      description: docs/experiments.md explains every field. A figure that does not exist is null, with the reason under warnings.
      required: [experiment, control, health, verdict, players, excluded, sample_ratio, metrics, surveys, warnings]
      properties:
        experiment: {type: string}
        control: {type: string}
        health: {type: array, items: {type: object}}
        verdict:
          type: object
          required: [outcome, summary, more_players]
          properties:
            outcome: {type: string}
            summary: {type: string}
            headline: {type: string}
            harmed: {type: array, items: {type: string}, description: The metrics and questions that are shown to be worse.}
            provisional: {type: boolean, description: True for 48 hours after the experiment's end.}
            more_players: {type: [integer, "null"]}
        players: {type: object, additionalProperties: {type: integer}}
        excluded:
          type: object
          required: [switched, staff, listed, stray]
          additionalProperties: {type: integer}
        sample_ratio:
          type: object
          required: [chi_square, p, mismatch]
        metrics:
          type: object
          additionalProperties:
            type: object
            required: [variants, comparisons]
            properties:
              variants: {type: object, additionalProperties: {type: object, required: [n, mean, median, sd]}}
              comparisons: {type: object, description: "By variant, against the control."}
        surveys:
          type: object
          description: By question, then by variant.
          additionalProperties: {type: object, additionalProperties: {type: object, required: [n, counts, median]}}
        warnings: {type: array, items: {type: string}}
    Scope:
      type: object
      required: [from, to, data_until, players, notes]
      properties:
        players: {enum: [all, new]}
        from: {type: string, format: date-time, description: Later than was asked for if events have expired.}
        to: {type: string, format: date-time, description: The first moment left out.}
        data_until: {type: string, format: date-time, description: "How far the data reach: now for a live game, and its end for an export."}
        by: {type: string}
        values: {type: integer, description: How many values that field has.}
        notes: {type: array, items: {type: string}, description: Sentences about what could mislead.}
    Figure:
      type: object
      required: [players, nonzero, value, interval]
      properties:
        players: {type: integer, description: Those whom the value is over.}
        nonzero: {type: integer, description: "Those whose own value is not 0, such as payers."}
        value: {type: [number, "null"]}
        interval: {$ref: "#/components/schemas/Range"}
        total: {type: number, description: "Only for a metric that adds up, or is written in SQL."}
    Range: {type: [array, "null"], items: {type: number}, minItems: 2, maxItems: 2, description: A 95% interval.}
    Series:
      $ref: "#/components/schemas/Figure"
      required: [days]
      properties:
        group: {type: string}
        days:
          type: array
          items:
            $ref: "#/components/schemas/Figure"
            required: [day]
            properties:
              day: {type: string, format: date}
              partial: {type: boolean, description: "The data or the range do not cover all of the day, or some of its cohort have yet to be counted."}
    Metric:
      $ref: "#/components/schemas/Scope"
      required: [metric, kind, cohorts, all]
      properties:
        metric: {type: string}
        kind: {enum: [mean, share, ratio, percentile]}
        cohorts: {type: boolean, description: "The metric is counted from each player's first play, and a day is of those who began on it."}
        all: {$ref: "#/components/schemas/Series"}
        groups: {type: array, items: {$ref: "#/components/schemas/Series"}}
    Flow:
      type: object
      required: [steps, days]
      properties:
        group: {type: string}
        steps:
          type: array
          items:
            type: object
            required: [event, players, lost, share, share_interval, conversion, conversion_interval, median_seconds, loses_most]
            properties:
              event: {type: string}
              where: {type: string}
              players: {type: integer, description: Those who took this step and all before it.}
              lost: {type: integer, description: "Those who took the step before, and not this."}
              share: {type: [number, "null"], description: Of those who took the first step.}
              share_interval: {$ref: "#/components/schemas/Range"}
              conversion: {type: [number, "null"], description: Of those who took the step before.}
              conversion_interval: {$ref: "#/components/schemas/Range"}
              median_seconds: {type: [number, "null"], description: Since the step before.}
              loses_most: {type: boolean, description: This step loses the largest share of those who took the one before.}
              worse_than_elsewhere: {type: number, description: "The conversion of all the other groups, if this one's is lower by more than chance explains."}
        days:
          type: array
          items:
            type: object
            required: [day, players]
            properties:
              day: {type: string, format: date, description: The day of their first step.}
              players: {type: array, items: {type: integer}, description: At each step.}
    Funnel:
      $ref: "#/components/schemas/Scope"
      required: [funnel, all]
      properties:
        funnel: {type: string}
        all: {$ref: "#/components/schemas/Flow"}
        groups: {type: array, items: {$ref: "#/components/schemas/Flow"}}
    ForecastRequest:
      description: Beside the actions, `at`, `offered` and `variables` say what the player is looking at now.
      allOf:
        - $ref: "#/components/schemas/StoryScene"
        - type: object
          properties:
            player: {type: [string, number], description: Their finished playthroughs help to tell their style.}
            actions:
              type: array
              maxItems: 2000
              description: The playthrough so far, in order.
              items:
                oneOf:
                  - {type: string, description: "The text of a choice, or a world's command."}
                  - {type: integer, description: "The index of a choice, from 0."}
                  - description: As in a story_action event.
                    allOf:
                      - $ref: "#/components/schemas/StoryScene"
                      - type: object
                        properties:
                          verb: {type: string}
                          args: {type: array, items: {type: string}}
                          index: {type: integer}
    StoryScene:
      type: object
      properties:
        at: {type: string}
        offered: {type: array, items: {type: string}}
        variables: {type: object}
        seed: {type: integer}
        flow: {type: string}
    Forecast:
      allOf:
        - $ref: "#/components/schemas/Outlook"
        - type: object
          required: [story, story_version, place, quit_now, choices, styles, goals, runs, warnings]
          properties:
            story: {type: string}
            story_version: {type: string}
            place: {type: string}
            quit_now: {type: number, description: The chance of quitting before another action.}
            choices:
              type: array
              items:
                allOf:
                  - $ref: "#/components/schemas/Outlook"
                  - type: object
                    required: [index, verb, args, probability]
                    properties:
                      index: {type: integer}
                      verb: {type: string}
                      args: {type: array, items: {type: string}}
                      probability: {type: number, description: "Of being the next action, if there is one."}
                      towards: {type: array, items: {type: string}, description: The goals that it is a step towards.}
            goals:
              type: object
              additionalProperties: {type: number}
              description: The chance that the player is after each plot point or ending. It is empty if the model has no goals.
            styles: {type: object, additionalProperties: {type: number}, description: The chance of each model being this player's.}
            runs: {type: integer, description: "The sampled runs behind each choice's outlook, or 0 if those are exact."}
            warnings: {type: array, items: {type: string}}
    Outlook:
      type: object
      description: How a playthrough will end. The chances add up to 1.
      required: [endings, quit, unfinished]
      properties:
        endings: {type: object, additionalProperties: {type: number}}
        quit: {type: number, description: "Stopping short of an ending, sooner or later."}
        unfinished: {type: number, description: Playing on and on without either.}
    Models:
      type: object
      required: [story, story_version, models]
      properties:
        story: {type: string}
        story_version: {type: string}
        models:
          type: array
          items:
            type: object
            description: docs/player-models.md explains every field.
            required: [group, traces, horizon, beta, gamma, reward, weights, held_out, playthrough, jaccard]
            properties:
              group: {type: string}
              traces: {type: integer}
              horizon: {type: integer}
              beta: {type: number}
              gamma: {type: number}
              reward: {enum: [state, progress]}
              weights: {type: object, additionalProperties: {type: number}}
              preferences:
                type: array
                description: The weights that the traces establish. A model of format 1 has none.
                items:
                  type: object
                  required: [feature, weight, ci]
                  properties:
                    feature: {type: string}
                    over: {type: array, items: {type: string}, description: The features that it is preferred to. `weight` is then its lead over the first.}
                    weight: {type: number}
                    ci: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
        player: {type: string}
        style: {type: [string, "null"], description: The group of the model that fits the player best.}
        probabilities: {type: [object, "null"], additionalProperties: {type: number}}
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
