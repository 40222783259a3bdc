package ink

func (m *machine) execute(in *instruction) {
	switch in.op {
	case opEnter:
		if m.quiet && in.in.decorative && m.openStrings == 0 && !m.inTag {
			m.address = in.in.end
		} else {
			m.visit(in.in)
		}
	case opRunOut:
		m.runOut()
	case opDivert, opFunction, opTunnel:
		switch {
		case in.flags&wording != 0 && m.hurried && m.openStrings == 0 && !m.inTag:
			m.stack = append(m.stack[:max(0, len(m.stack)-parameters(m.targets[in.arg].named))], value{})
			m.previous = in.in
		case in.flags&external == 0 || !m.callGame():
			m.divert(in)
		}
	case opReturn:
		m.leave(functionFrame)
	case opTunnelReturn:
		m.leaveTunnel()
	case opDone:
		m.done()
	default:
		m.executeInPlace(in)
		m.previous = in.in
	}
}

// executeInPlace runs an instruction that leads on to the next, if anywhere.
func (m *machine) executeInPlace(in *instruction) {
	switch in.op {
	case opText:
		if m.top().evaluating {
			m.push(stringValue(in.text))
		} else {
			m.write(in.text)
		}
	case opGet:
		m.push(m.get(in))
	case opGlue:
		m.glue()
	case opOut:
		if len(m.stack) > 0 {
			m.out(m.pop())
		}
	case opBeginString:
		m.beginString()
	case opEndString:
		m.endString()
	case opBeginTag:
		m.beginTag()
	case opEndTag:
		m.endTag()
	case opWholeTag:
		m.noteTag(in.text)
	case opPop:
		m.pop()
	case opDuplicate:
		v := m.pop()
		m.stack = append(m.stack, v, v)
	case opDeclare:
		m.declare(in, m.pop())
	case opSet:
		m.set(in, m.pop())
	case opConstant:
		m.pushLiteral(m.values[in.arg])
	case opAddress:
		m.pushLiteral(value{kind: targetKind, number: float64(in.arg)})
	case opReference:
		m.pushLiteral(m.reference(in))
	case opChoice:
		m.offer(in.arg)
	case opExternal:
		m.callGame()
	case opThread:
		m.startThread()
	case opEnd:
		m.end()
	case opNop:
	default:
		m.push(m.evaluate(in))
	}
}

func (m *machine) pushLiteral(v value) {
	if m.top().evaluating {
		m.push(v)
	}
}

func (m *machine) out(v value) {
	if v.kind != voidKind && (!m.quiet || m.openStrings > 0 || m.inTag) {
		m.write(m.print(v))
	}
}

// evaluate runs an instruction that gives a value.
func (m *machine) evaluate(in *instruction) value {
	switch in.op {
	case opOperator:
		if op := operator(in.arg); op.isUnary() {
			return m.unary(op, m.pop())
		}
		m.fail(missingValue)
	case opReadCount:
		return integer(m.readCount(m.targets[in.arg].named))
	case opReadCountOf:
		return integer(m.readCount(m.popPlace("READ_COUNT")))
	case opTurnsSince:
		return integer(m.turnsSince(m.popPlace("TURNS_SINCE")))
	case opTurns:
		return integer(int(m.counts[m.turns]))
	case opChoiceCount:
		return integer(len(m.offers))
	case opVisit:
		return integer(m.readCount(in.in) - 1)
	case opShuffle:
		return m.shuffle(in.in)
	case opRandom:
		return m.randomBetween()
	case opSeed:
		m.chance.seed, m.chance.previous = int64(m.popInteger("SEED_RANDOM")), 0
	case opListItem:
		return m.listItem()
	case opListRange:
		return m.listRange()
	case opListRandom:
		return m.randomItem()
	}
	return value{}
}
