# A small choice story. Its features are what a model can learn to care about.
format: 1
id: lighthouse
title: The Dark Lighthouse
start: quay

passages:
  quay:
    text: The lighthouse has gone dark, and the night ferry is due in an hour.
    choices: {ask-around: inn, take-the-causeway: causeway, borrow-a-boat: boat}
  inn:
    text: The regulars go quiet when you mention the keeper.
    features: {company: 1}
    choices: {buy-a-round: rumour, read-the-noticeboard: notice, leave: quay}
  rumour:
    text: A netmaker says that the keeper has been rowing out to the sea cave.
    features: {company: 1, lore: 0.5}
    plot_point: heard-the-rumour
    choices: {raise-the-village: bonfire, borrow-a-boat: boat, go-back: inn}
  notice:
    text: A tide table. The causeway is dry for twenty minutes more.
    features: {lore: 1}
    plot_point: read-the-tides
    choices: {take-the-causeway: causeway, go-back: inn}
  causeway:
    text: Water is already sliding over the lowest stones.
    features: {danger: 0.5}
    choices: {run: tower, turn-back: quay}
  boat:
    text: The swell lifts you towards the rocks.
    features: {danger: 1}
    choices: {row-to-the-cave: cave, row-to-the-tower: tower, turn-back: quay}
  tower:
    text: The door is open. A logbook lies on the stairs.
    features: {danger: 0.2}
    choices: {read-the-log: logbook, climb: lamp, call-out: tower}
  logbook:
    text: The last entry reads "Voices in the cave again. Going to look."
    features: {lore: 1}
    plot_point: read-the-log
    choices: {climb: lamp, take-the-keepers-skiff: cave}
  cave:
    text: The keeper lies on a ledge with a broken ankle, and the tide is rising.
    features: {danger: 1, company: 0.5}
    plot_point: found-the-keeper
    choices: {carry-her-out: rescue, go-for-the-lamp: tower}
  lamp:
    text: The wick catches. Far out, the ferry turns.
    features: {duty: 1}
    plot_point: lit-the-lamp
    ending: true
  rescue:
    text: You row home together, waving a lantern at the ferry.
    features: {company: 1, danger: 0.5}
    plot_point: saved-the-keeper
    ending: true
  bonfire:
    text: The village burns its spare boats on the headland, and the ferry sees.
    features: {company: 1, duty: 0.5}
    plot_point: raised-the-village
    ending: true
