// Package e2e tests the built programs as separate processes: as a user runs
// them, and while they are killed, paused, cut off and starved of disk.
package e2e
