# The structure of the extract of Michael Gentry's Anchorhead (1998) that
# Sharma, Ontañón, Mehta and Ram (2010) adapted and Rivera-Villicana et al.
# (2019) trained on. It holds none of the game's prose. The sewer wall and the
# rules for when a topic is known are our own.
format: 1
id: anchorhead
title: Anchorhead (extract)
start: livingroom

rooms:
  livingroom:
  hall: {exits: [livingroom, bedroom, basement, backyard]}
  bedroom:
  basement:
  backyard:
  street: {exits: [livingroom, backyard, bar, magic-shop, library, observatory, park, sewers]}
  bar:
  magic-shop:
  library:
  observatory:
  park:
  sewers:

objects:
  bed: {in: bedroom, container: open}
  drawers: {in: bedroom, container: closed}
  safe: {in: bedroom, container: locked, key: safe-combo}
  family-album: {in: bedroom}
  safe-combo: {in: bed, portable: true}
  library-card: {in: drawers, portable: true}
  puzzle-box: {in: safe, portable: true}
  clippings: {in: basement}
  family-pages: {in: basement}
  crypt-key: {in: basement, portable: true}
  silver-locket: {in: basement, portable: true}
  crypt: {in: backyard, container: locked, key: crypt-key}
  skull: {in: crypt, portable: true}
  flask: {sold_by: bartender}
  magic-ball: {sold_by: owner}
  amulet: {sold_by: owner}
  books: {in: library}
  telescope: {in: observatory}
  wall: {in: sewers}
  # These two are nowhere until a plot point gives them.
  book:
  lens:

characters:
  bartender: {in: bar}
  owner: {in: magic-shop}
  librarian: {in: library}
  bum: {in: park}

topics:
  hello:
  anna: {after: start-talking-to-bum}
  himself: {after: start-talking-to-bum}
  william: {after: read-family-pages}
  crypt: {after: get-crypt-key}
  secrets: {after: give-bum-flask}

plot_points:
  get-safe-combo: {when: take safe-combo}
  get-card: {when: take library-card}
  get-crypt-key: {when: take crypt-key}
  get-silver-locket: {when: take silver-locket}
  get-skull: {when: take skull}
  examine-album: {when: examine family-album}
  read-basement-clippings: {when: examine clippings}
  read-family-pages: {when: examine family-pages}
  open-safe: {when: open safe}
  find-williams-coffin: {when: open crypt}
  find-magic-shop: {when: goto magic-shop}
  get-flask: {when: buy flask}
  buy-magic-ball: {when: buy magic-ball}
  get-amulet: {when: buy amulet}
  get-library-book: {when: give library-card, with: librarian, removes: library-card, gives: book}
  open-puzzle-box: {when: give puzzle-box, with: owner, removes: puzzle-box, gives: lens}
  start-talking-to-bum: {when: say hello, with: bum}
  ask-bum-about-anna: {when: say anna, with: bum, needs: start-talking-to-bum}
  ask-bum-about-himself: {when: say himself, with: bum, needs: start-talking-to-bum}
  ask-bum-about-william: {when: say william, with: bum, needs: start-talking-to-bum}
  ask-bum-about-crypt: {when: say crypt, with: bum, needs: start-talking-to-bum}
  ask-bum-about-secrets: {when: say secrets, with: bum, needs: start-talking-to-bum}
  give-bum-flask: {when: give flask, with: bum, needs: start-talking-to-bum, removes: flask}
  show-bum-skull: {when: give skull, with: bum}
  give-bum-amulet:
    when: give amulet
    with: bum
    needs: [start-talking-to-bum, show-bum-skull]
    removes: amulet
  see-evil-god: {when: use lens, in: observatory, ending: true}
  discover-book-in-sewer: {when: examine wall, needs: give-bum-amulet, ending: true}
