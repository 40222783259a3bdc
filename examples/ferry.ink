# title: The Night Ferry

VAR coins = 2
VAR trust = 0
LIST Pack = (letter), rope, lantern

-> quay

=== quay ===
The last ferry leaves at midnight. The letter in your coat must be across the river by dawn.
-> waiting

= waiting
{&The tide slaps at the steps.|A bell counts the quarter.|Fog thickens round the lamps.}
<- stall
* [Read the notices]
  COURIERS MUST DECLARE THEIR PAPERS, says one. Under it someone has chalked: keep left of the weir. # lore
  -> waiting
* (helped) [Help the ferrywoman load]
  You pass crates down until your arms burn. She nods, once. # kindness
  ~ trust++
  -> waiting
+ [Go aboard] -> gangway

= stall
* {coins > 0} [Buy a rope] -> buy(rope) -> waiting
* {coins > 0} [Buy a lantern] -> buy(lantern) -> waiting

=== buy(item) ===
~ coins--
~ Pack += item
The chandler hands over the {item}. You have {coins_in_words()} left.
->->

=== function coins_in_words() ===
{coins:
- 0: nothing
- else: one coin
}

=== gangway ===
"What are you carrying?" asks the ferrywoman.
* [Tell the truth]
  "A letter that the guard would like to read." She looks at you for a long moment, and stands aside.
  ~ trust++
* [Lie]
  "Medicine, for an aunt." She has heard about that aunt before.
  ~ trust--
* {coins > 0} [Pay her not to ask]
  ~ coins--
  The coin vanishes, and so does the question.
- -> river

=== river ===
Halfway over, a patrol boat slides out of the fog. # danger
* [Stay on deck] -> search
* {trust > 0} [Ask her to hide you] -> hold
* [Take the skiff] -> weir

=== search ===
The sergeant holds out his hand. "Papers?"
* [Tell the truth] -> burned
* [Lie]
  {trust > 0 || RANDOM(1, 3) == 1:
    "My deckhand," says the ferrywoman, not looking up.
    -> delivered
  }
  He waits. Nobody speaks up for you.
  -> burned

=== hold ===
You lie among the crates{quay.waiting.helped: that you stacked yourself}, and listen to boots overhead.
* [Keep still] -> delivered
* [Slip over the side] -> weir

=== weir ===
The current takes the skiff towards the roar of the weir. # danger
* {Pack ? lantern} [Light the lantern]
  The gap shows black on the left, and you shoot through it.
  -> delivered
* {Pack ? rope} [Throw the rope]
  It catches on a mooring post. You haul yourself ashore.
  -> delivered
* [Steer left] -> delivered
* [Steer right] -> soaked

=== delivered ===
At dawn you knock at a green door, and the letter is taken out of your hands.
-> END

=== burned ===
~ Pack -= letter
The sergeant reads the letter twice, then holds it to his lamp.
-> END

=== soaked ===
~ Pack -= letter
You crawl out a mile downstream. What is left of the letter says nothing to anyone.
-> END
