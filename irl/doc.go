// Package irl learns what the players of an interactive story care about, by
// receding-horizon inverse reinforcement learning (MacGlashan and Littman 2015),
// as Rivera-Villicana et al. (2019) applied it to player modelling.
//
// [Train] fits and evaluates a model for each group of traces, and [ForecastEdit] plays
// them through an edited story. The packages below it have one job each:
//
//	story      the rules of a story, in every format, and its check
//	trace      logged steps, replayed
//	model      what a model is
//	lookahead  the likelihood of traces under a reward, and its gradient
//	goal       their likelihood if players are also after plot points
//	fit        weights, preferences, styles, goals and quitting, from those likelihoods
//	policy     a model at play
//	evaluate   a model's runs beside its players'
//	forecast   how a playthrough will go on
//	storymap   a story with its players on it
//
// Results depend on the seed and not on the number of cores. None of them does I/O.
package irl
