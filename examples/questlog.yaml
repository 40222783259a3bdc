# yaml-language-server: $schema=https://raw.githubusercontent.com/questlog/questlog/main/schemas/questlog.schema.json
# Paths are relative to this file. Every key is optional; docs/config-keys.md lists them all.
quests: quests.csv
board: {size: 3, max_active: 5}
director: adaptive
goal: stay
experiments:
  - id: board-2027
    variants: # the first is the control
      - {name: random, director: random, weight: 1}
      - {name: cmab, director: cmab, weight: 1}
      - {name: adaptive, director: adaptive, weight: 1}
staff: [dev-1, dev-2]
stories: [anchorhead.yaml, lighthouse.yaml]
training: {schedule: "0 3 * * *", min_new_traces: 200}
primary: playtime_minutes
guardrails: [acceptance_rate]
surveys: # answered from 1 (strongly disagree) to 5, in survey_response events
  variety: {text: The board offered many kinds of quest.}
  repeats: {text: The same quests kept coming back., agree_is_bad: true}
  abandoned: {text: I gave up on many of my quests., agree_is_bad: true}
  finished: {text: I saw most of my quests through.}
  easy_to_find: {text: I could easily find a quest that I liked.}
  frustrating: {text: Looking for a quest that I liked was frustrating., agree_is_bad: true}
