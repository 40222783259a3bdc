package ink

import "strings"

// readVariables takes in a step's variables. They add to those of earlier steps,
// as a game may log only what changed; but a step that logs none says nothing.
func (r *replayer) readVariables(step int) {
	if r.steps[step].Variables == nil {
		clear(r.logged)
	}
	for name, logged := range r.steps[step].Variables {
		if i, known := r.globals.index[name]; known {
			if v := r.loggedValue(logged, r.initial[i].kind); v.kind != voidKind {
				r.logged[i] = v
			}
		}
	}
}

// loggedValue reads a variable's value. A list is its items, in an array or parted by commas.
func (p *program) loggedValue(logged any, declared kind) value {
	if declared == targetKind {
		return value{}
	}
	text, isText := logged.(string)
	names, isArray := logged.([]any)
	if !isArray && (!isText || declared != listKind) {
		return fromJSON(logged)
	}
	for _, name := range names {
		if name, ok := name.(string); ok {
			text += "," + name
		}
	}
	l := new(list)
	for _, name := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		if item, known := p.lists.itemNamed[name]; known && l.lacks(item) {
			l.items = append(l.items, item)
		}
	}
	return listValue(l)
}

func agree(held, logged value) bool {
	if held.kind == listKind && logged.kind == listKind {
		return held.list.equals(logged.list)
	}
	return held.kind == targetKind || held.isNumber() && logged.isNumber() && float32(held.number) == float32(logged.number) || held == logged
}

func (r *replayer) countDifferent(m *machine) (n int) {
	for i, logged := range r.logged {
		if r.live.has(r.globalMember(i)) && !agree(m.variables[i], logged) {
			n++
		}
	}
	return n
}

// impose gives m the logged variables.
func (r *replayer) impose(m *machine) {
	for i, logged := range r.logged {
		if !agree(m.variables[i], logged) {
			m.assign(&m.variables[i], logged)
		}
	}
}
