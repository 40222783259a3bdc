# Paths are relative to this file. Every key is optional; docs/configuration.md lists them all.
quests: quests.csv
board: {size: 3, max_active: 5}
director: adaptive
experiments:
  - id: playtest
    planned_players: 252
    variants: # the first is the control
      - {name: random, director: random, weight: 1}
      - {name: cmab, director: cmab, weight: 1}
      - {name: adaptive, director: adaptive, weight: 1}
staff: [dev-1, dev-2]
