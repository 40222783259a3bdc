package bandit

import "encoding/json"

type storedPopulation struct {
	Types   map[QuestType][2]int64
	Moments moments[int64]
}

// MarshalBinary returns the population's stored form.
func (pop *Population) MarshalBinary() ([]byte, error) {
	stored := storedPopulation{Types: map[QuestType][2]int64{}, Moments: pop.moments}
	for questType, s := range pop.types {
		stored.Types[questType] = [2]int64{s.kept, s.shown}
	}
	return json.Marshal(stored)
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (pop *Population) UnmarshalBinary(data []byte) error {
	var stored storedPopulation
	err := json.Unmarshal(data, &stored)
	*pop = Population{moments: stored.Moments}
	for questType, s := range stored.Types {
		pop.add(questType, share{s[0], s[1]})
	}
	return err
}

// Resume starts the census from a stored Population. Its players need no Add when they are loaded.
func (c *Census) Resume(data []byte) error { return c.counted.UnmarshalBinary(data) }
