// Package person is what Questlog knows of whoever is behind a player id: whether the
// id names anyone, which ids are one person, and the context that a game gives for them.
package person

import (
	"slices"
	"strings"
)

// Placeholders are the ids, in lower case, that programs send when they have none.
var Placeholders = []string{
	"undefined", "null", "none", "(null)", "<nil>", "[object object]",
	"00000000-0000-0000-0000-000000000000", "{00000000-0000-0000-0000-000000000000}", "00000000000000000000000000000000",
}

// Placeholder reports whether an id stands for nobody. All who sent it would count as one player.
func Placeholder(id string) bool {
	return slices.ContainsFunc(Placeholders, func(p string) bool { return len(p) == len(id) && strings.EqualFold(p, id) })
}

// PlaceholderCause completes a sentence that starts with a placeholder id.
const PlaceholderCause = "which programs send when they have no id, so all who sent it would count as one player: give each guest an id of their own"
