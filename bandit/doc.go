// Package bandit chooses the quests on a player's board and learns from what
// the player does with them. It does no I/O.
//
// A [Player] is a pure fold of that player's [Event] values. A [Census] learns from
// many players' events as they are folded, and the [Tally] of each census merges into
// the population's [Model]. A [Director] reads a player, the model and a [Catalog] to
// draw the next [Board]. Every director learns from every board, whoever chose it.
package bandit
