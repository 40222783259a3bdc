package ink

import "github.com/questlog/questlog/irl/story/ink/internal/value"

// readVariables takes in a step's variables. They add to those of earlier steps,
// as a game may log only what changed; but a step that logs none says nothing.
func (r *replayer) readVariables(step int) {
	if r.steps[step].Variables == nil {
		clear(r.logged)
	}
	for name, logged := range r.steps[step].Variables {
		if i, known := r.Globals.Index[name]; known {
			if v := r.LoggedValue(logged, r.Initial[i].Kind); v.Kind != value.VoidKind {
				r.logged[i] = v
			}
		}
	}
}

func (r *replayer) countDifferent(m *machine) (n int) {
	for i, logged := range r.logged {
		if r.live.Has(r.GlobalMember(i)) && !value.Alike(m.variables[i], logged) {
			n++
		}
	}
	return n
}

// applyLogged gives m the logged variables.
func (r *replayer) applyLogged(m *machine) {
	for i, logged := range r.logged {
		if !value.Alike(m.variables[i], logged) {
			m.assign(&m.variables[i], logged)
		}
	}
}
