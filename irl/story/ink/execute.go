package ink

import (
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

func (m *machine) execute(in *program.Instruction) {
	switch in.Op {
	case program.OpEnter:
		if m.quiet && in.In.Decorative && m.openStrings == 0 && !m.inTag {
			m.address = in.In.End
		} else {
			m.visit(in.In)
		}
	case program.OpRunOut:
		m.runOut()
	case program.OpDivert, program.OpFunction, program.OpTunnel:
		switch {
		case in.Flags&program.TextOnly != 0 && m.skipsTextOnlyCalls && m.openStrings == 0 && !m.inTag:
			m.stack = append(m.stack[:max(0, len(m.stack)-program.Parameters(m.Targets[in.Arg].Named))], value.Value{})
			m.previous = in.In
		case in.Flags&program.External == 0 || !m.callGame():
			m.divert(in)
		}
	case program.OpReturn:
		m.leave(functionFrame)
	case program.OpTunnelReturn:
		m.leaveTunnel()
	case program.OpDone:
		m.done()
	default:
		m.executeInPlace(in)
		m.previous = in.In
	}
}

// executeInPlace runs an instruction that leads on to the next, if anywhere.
func (m *machine) executeInPlace(in *program.Instruction) {
	switch in.Op {
	case program.OpText:
		if m.top().evaluating {
			m.push(value.String(in.Text))
		} else {
			m.write(in.Text)
		}
	case program.OpGet:
		m.push(m.get(in))
	case program.OpGlue:
		m.glue()
	case program.OpOut:
		if len(m.stack) > 0 {
			m.out(m.pop())
		}
	case program.OpBeginString:
		m.beginString()
	case program.OpEndString:
		m.endString()
	case program.OpBeginTag:
		m.beginTag()
	case program.OpEndTag:
		m.endTag()
	case program.OpWholeTag:
		m.noteTag(in.Text)
	case program.OpPop:
		m.pop()
	case program.OpDuplicate:
		v := m.pop()
		m.stack = append(m.stack, v, v)
	case program.OpDeclare:
		m.declare(in, m.pop())
	case program.OpSet:
		m.set(in, m.pop())
	case program.OpConstant:
		m.pushLiteral(m.Constants[in.Arg])
	case program.OpAddress:
		m.pushLiteral(value.Value{Kind: value.TargetKind, Number: float64(in.Arg)})
	case program.OpReference:
		m.pushLiteral(m.reference(in))
	case program.OpChoice:
		m.offer(in.Arg)
	case program.OpExternal:
		m.callGame()
	case program.OpThread:
		m.startThread()
	case program.OpEnd:
		m.end()
	case program.OpNop:
	default:
		m.push(m.evaluate(in))
	}
}

func (m *machine) pushLiteral(v value.Value) {
	if m.top().evaluating {
		m.push(v)
	}
}

func (m *machine) out(v value.Value) {
	if v.Kind != value.VoidKind && (!m.quiet || m.openStrings > 0 || m.inTag) {
		m.write(m.Print(v))
	}
}

// evaluate runs an instruction that gives a value.
func (m *machine) evaluate(in *program.Instruction) value.Value {
	switch in.Op {
	case program.OpOperator:
		if op := program.Operator(in.Arg); op.IsUnary() {
			return m.unary(op, m.pop())
		}
		m.fail(missingValue)
	case program.OpReadCount:
		return value.Int(m.readCount(m.Targets[in.Arg].Named))
	case program.OpReadCountOf:
		return value.Int(m.readCount(m.popPlace("READ_COUNT")))
	case program.OpTurnsSince:
		return value.Int(m.turnsSince(m.popPlace("TURNS_SINCE")))
	case program.OpTurns:
		return value.Int(int(m.counts[m.Turns]))
	case program.OpChoiceCount:
		return value.Int(len(m.offers))
	case program.OpVisit:
		return value.Int(m.readCount(in.In) - 1)
	case program.OpShuffle:
		return m.shuffle(in.In)
	case program.OpRandom:
		return m.randomBetween()
	case program.OpSeed:
		m.source.seed, m.source.previous = int64(m.popInteger("SEED_RANDOM")), 0
	case program.OpListItem:
		return m.listItem()
	case program.OpListRange:
		return m.listRange()
	case program.OpListRandom:
		return m.randomItem()
	}
	return value.Value{}
}
