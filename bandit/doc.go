// Package bandit chooses the quests on a player's board and learns from what
// the player does with them. It does no I/O.
//
// A [Player] is a pure fold of that player's [Event] values. A [Population] sums
// players. A [Director] reads both, and a [Catalog], to draw the next [Board].
// Every director learns from every board, whoever chose it.
package bandit
