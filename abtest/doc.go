// Package abtest assigns players to variants and compares the variants.
//
// The unit is the player. A test of x against y follows R, so a positive
// difference means that x is larger. A figure that the data cannot give is an
// error that says why, never a NaN. The package does no I/O.
package abtest
