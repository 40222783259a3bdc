package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/jedib0t/go-pretty/v6/table"
)

const aboutCommands = "Nearly every flag is also a variable: `--kafka-user` is `QUESTLOG_KAFKA_USER`, and `--help` names each one. " +
	"Give secrets as variables, which other users of the machine cannot list. A list has commas between its items. A default is in brackets.\n\n" +
	"The [services](deploying.md#the-services) `ingest`, `learner` and `report` take the flags of `up`, but for `--data` and the embedded servers' ports."

// flagRow is a flag as the page shows it. Two commands share a flag if their rows are equal.
type flagRow struct{ usage, meaning string }

func rowOf(flag *kong.Flag) flagRow {
	usage, meaning := "--"+flag.Name, flag.Help
	if flag.Enum != "" {
		meaning = strings.Replace(meaning, flag.Enum, strings.ReplaceAll(flag.Enum, ",", ", "), 1)
	}
	if !flag.IsBool() {
		usage += " " + placeholderOf(flag)
	}
	if flag.Short != 0 {
		usage = fmt.Sprintf("-%c, %s", flag.Short, usage)
	}
	if flag.Default != "" && !strings.Contains(meaning, "("+flag.Default+")") {
		meaning = fmt.Sprintf("%s (%s).", strings.TrimSuffix(meaning, "."), flag.Default)
	}
	if flag.Required {
		meaning += " Required."
	}
	return flagRow{code(usage), meaning}
}

func placeholderOf(flag *kong.Flag) string {
	if flag.PlaceHolder != "" {
		return flag.PlaceHolder
	}
	return strings.ToUpper(flag.Name[strings.LastIndex(flag.Name, "-")+1:])
}

// flagsOf returns the flags of a command, and of the commands that it is under, without those of the whole program.
func flagsOf(command *kong.Node) (flags []*kong.Flag) {
	for node := command; node.Parent != nil; node = node.Parent {
		flags = append(flags, node.Flags...)
	}
	return slices.DeleteFunc(flags, func(flag *kong.Flag) bool { return flag.Hidden })
}

func commandsPage(program *kong.Application) string {
	commands := program.Leaves(true)
	takenBy := map[flagRow][]string{}
	var index []string
	for _, command := range commands {
		index = append(index, fmt.Sprintf("[%s](%s)", command.Path(), anchor(command.Path())))
		for _, flag := range flagsOf(command) {
			takenBy[rowOf(flag)] = append(takenBy[rowOf(flag)], command.Path())
		}
	}

	p := newPage("Commands", "the commands and flags in cmd/questlog")
	p.add(aboutCommands, strings.Join(index, " · "))
	var shared []flagRow
	for _, command := range commands {
		var own []table.Row
		var sharedNames []string
		for _, argument := range command.Positional {
			own = append(own, table.Row{code(argument.Summary()), argument.Help})
		}
		for _, flag := range flagsOf(command) {
			row := rowOf(flag)
			if len(takenBy[row]) == 1 {
				own = append(own, table.Row{row.usage, row.meaning})
				continue
			}
			sharedNames = append(sharedNames, "--"+flag.Name)
			if !slices.Contains(shared, row) {
				shared = append(shared, row)
			}
		}
		about := command.Help
		if len(sharedNames) > 0 {
			about += " [Shared flags](#shared-flags): " + code(sharedNames...) + "."
		}
		p.add("## "+command.Path(), about)
		p.addTable(table.Row{"Argument or flag", "Meaning"}, own)
	}

	var ofSeveral, ofAll []table.Row
	for _, row := range shared {
		ofSeveral = append(ofSeveral, table.Row{row.usage, strings.Join(takenBy[row], ", "), row.meaning})
	}
	for _, flag := range program.Flags {
		row := rowOf(flag)
		ofAll = append(ofAll, table.Row{row.usage, row.meaning})
	}
	p.add("## Shared flags")
	p.addTable(table.Row{"Flag", "Commands", "Meaning"}, ofSeveral)
	p.add("## Flags of every command")
	p.addTable(table.Row{"Flag", "Meaning"}, ofAll)
	return p.String()
}
