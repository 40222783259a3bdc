// A town whose game starts each conversation with ChoosePathString, sets gold, and binds has_key.
EXTERNAL has_key()
VAR gold = 0
VAR trust = 0
-> DONE

== smith
The smith wipes her hands.
- (ask)
+ [Work the bellows] # kindness
  ~ trust++
  "You have an arm on you."
+ [Pocket a nail] # theft
  She pretends not to see.
+ {gold >= 10} [Buy a knife]
  ~ gold -= 10
  "Mind the edge."
  -> ask
+ [Nod and leave]
- -> DONE

== beggar(mood)
{mood == "cold": He is shivering.|He is singing.}
+ [Share your bread] # kindness
+ [Lift his bowl] # theft
+ [Walk on]
- -> DONE

== guard
"Nobody boards without a word from the smith."
+ {has_key()} [Show the key] -> customs
+ {trust >= 2} [Name the smith] -> customs
+ [Carry his pack] # kindness
+ [Cut his purse] # theft
+ [Turn back]
- -> DONE

== customs
There are {RANDOM(3, 9)} forms to fill in.
+ [Fill them in] -> ship
+ [Come back later] -> DONE

== ship
The harbour falls away behind you.
-> END

== function has_key()
~ return false
