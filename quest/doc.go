// Package quest is the life of a quest: which board showed it, which accept took
// it, and how it ended. Directors, fact tables, backtests and the site all take
// these answers from here. It does no I/O, and depends on no settings.
//
// A [Ledger] follows one player's events in order of time, and can be stored and resumed.
// A [History] does the same for events in the order that they arrive.
package quest
