package eventfile_test

import (
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/source"
	"github.com/questlog/questlog/internal/dataio/table"
)

func TestColumnsOfOtherNamesAreMapped(t *testing.T) {
	read(t, "User ID,When,Question,Answer,Player\n7,2027-01-15 08:00,fun,4,human\n", mapped(mapping.Options{
		Map: names{"player": "user_id", "time": "when", "value": "answer"}, Set: names{"type": "survey_response"},
	})).expect("player type date clock extra", `7 survey_response 2027-01-15 08:00:00 {"original_player":"human","question":"fun","value":4}`)
}

func TestTableCellsBecomeTheFieldsOfEachType(t *testing.T) {
	read(t, `id;type;time;player;proposal;quests;name;value;traits.bold;build;level;extra
1;quest_proposal;31.01.2027 18:04;116.0;b1;wolves:kill|well:build;;;;1.10;3;
2;Quest Proposal;01.02.2027 18:04;116;b2;[{'id': 'a', 'type': 'kill'}];NULL;NA;;;;
3;metric;01.02.2027 18:05;116;;;spend;1.234;;;;"{""shop"": 2}"
4;metric;01.02.2027 18:06;116;;;paid;WAHR;;;;
5;player_profile;01.02.2027 18:07;116;;;;;45,5%;;;
`, plain).expect("player type date extra",
		`116 quest_proposal 2027-01-31 {"build":"1.10","level":3,"proposal":"b1","quests":[{"id":"wolves","type":"kill"},{"id":"well","type":"build"}]}`,
		`116 quest_proposal 2027-02-01 {"proposal":"b2","quests":[{"id":"a","type":"kill"}]}`,
		`116 metric 2027-02-01 {"name":"spend","shop":2,"value":1234}`,
		`116 metric 2027-02-01 {"name":"paid","value":true}`,
		`116 player_profile 2027-02-01 {"traits":{"bold":0.455}}`)
}

// printf 'v1{"name":"spend","player":"p","time":"2027-01-31T18:04:00Z","type":"metric","value":1234.5,"zone":2.5}' | sha256sum
const spendID = "row-3a10676997d548760a8b"

func TestRowsWithNoIDKeepTheirIdentityHoweverTheyAreSaved(t *testing.T) {
	read(t, `type,time,player,name,value,zone
metric,2027-01-31T18:04:00Z,p,spend,1234.5,2.50
metric,2027-01-31T18:04:00Z,p,spend,1234.5,2.50
`, plain).expect("id", spendID+"-1", spendID+"-2")

	// A later export: other spellings, another order, and a new row that puts text among the zones.
	read(t, `Zone;Value;Name;Player;Time;Type;Note
cave;1;spend;q;31.01.2027 19:00;metric;
2,5;1.234,50;spend;p;31.01.2027 18:04;METRIC;
2,5;1.234,50;spend;p;31.01.2027 18:04;metric;
`, plain).expect("id", "row-c4eac4689d1a040e7f05-1", spendID+"-1", spendID+"-2")
}

func TestAmbiguousCellsAreRefusedWithRowAndColumn(t *testing.T) {
	const dates = "type,time,player\nx,01/02/2027,p\nx,03/02/2027,p\n"
	try(t, dates, plain).expectError(`row 2, column "time": "01/02/2027" could be day first or month first`)
	read(t, dates, spelled(source.Spelling{Dates: table.DayFirst})).expect("date", "2027-02-01", "2027-02-03")

	read(t, `type,time,player,name,value
x,2027-03-01,p,,
x,01/02/2027,p,,
metric,2027-03-02,p,spend,"1,234"
x,2027-03-03,1.23E+17,,
metric,2027-03-04,p,spend,1,5
`, plain).expect("date", "2027-03-01").expectRefusals(`:3: row 3, column "time"`, `:4: row 4, column "value"`, `:5: row 5, column "player"`, `:6: row 6: cell 6`)
}

func TestNamesThatPandasWroteAsFloatsMatchTheBoard(t *testing.T) {
	const file = `type,time,player,experiment,variant,proposal,quests,quest,question,value
assignment,2027-01-09 10:00,p,7.0,1.0,,,,,
quest_proposal,2027-01-09 10:01,p,,,9.0,"[{'id': 116, 'type': 'kill'}]",,,
quest_accept,2027-01-09 10:02,p,,,9.0,,116.0,,
survey_response,2027-01-09 10:03,p,,,,,,3.0,4.0
`
	r := read(t, file, plain).expectNote(`in column "quest", names such as "116.0" are read as "116"`).
		expect("id", read(t, strings.ReplaceAll(file, ".0", ""), plain).show("id")...).
		expect("extra", `{"experiment":"7","variant":"1"}`, `{"proposal":"9","quests":[{"id":116,"type":"kill"}]}`, `{"proposal":"9","quest":"116"}`, `{"question":"3","value":4}`)
	if offered, accepted := r.events[1].Quests[0].ID, r.events[2].Quest; offered != accepted {
		t.Errorf("%s is offered, and %s accepted", offered, accepted)
	}
}

func TestNamesThatReallyHaveADotKeepIt(t *testing.T) {
	read(t, `id,type,time,player,quests,quest,variant,version
1,x,2027-01-09,p,2.0:kill,,1.0,1.0
2,x,2027-01-09,p,,2.0,1.1,
`, plain).expect("extra", `{"quests":[{"id":"2.0","type":"kill"}],"variant":"1.0","version":"1.0"}`, `{"quest":"2.0","variant":"1.1"}`)
}

func TestHeadingsKeepTheirSpellingAfterTheDot(t *testing.T) {
	read(t, "type,time,player,Weights.A,weights.Gate 30,traits.riskTaker,metrics.XP\nx,2027-01-09,p,1,2,0.5,3\n", plain).
		expect("extra", `{"metrics":{"XP":3},"traits":{"riskTaker":0.5},"weights":{"A":1,"Gate 30":2}}`)
}

func TestCutOffEventRowIsRefused(t *testing.T) {
	const header = "type,time,player,quest,session\n"
	read(t, header+"quest_accept,2027-01-09,p,kill-01,s\nquest_accept,2027-01-09,p,kill-0\n", plain).
		expect("player", "p").expectRefusals(":3: row 3: the row has fewer cells")

	// This writer leaves off empty cells, so only the row with no line end is in doubt.
	read(t, header+"session_start,2027-01-10,q\nsession_end,2027-01-11,q\nquest_accept,2027-01-12,q,kill-0", plain).
		expect("player", "q", "q").expectRefusals(":4: row 4: the row has fewer cells").expectNote("2 rows have fewer cells than the header, first row 2")
}

func TestOddCellDoesNotTurnAColumnOfNumbersIntoText(t *testing.T) {
	read(t, `type;time;player;gold;won;value
loot;2027-01-09;a;2,50;WAHR;
loot;2027-01-09;b;#WERT!;#NV;#DIV/0!
loot;2027-01-09;c;1.200,5;FALSCH;
loot;2027-01-09;d;lots;WAHR;
loot;2027-01-09;e;NA;;
chat;2027-01-09;f;hello;;
chat;2027-01-09;g;1,5;;
chat;2027-01-09;h;bye;;
`, plain).expect("extra", `{"gold":2.5,"won":true}`, `{}`, `{"gold":1200.5,"won":false}`, `{"gold":"lots","won":true}`, `{}`,
		`{"gold":"hello"}`, `{"gold":"1,5"}`, `{"gold":"bye"}`).
		expectNote(`in column "gold", cells with an error such as #DIV/0! are taken to be empty: 1`).
		expectNote(`are kept as text: 1, such as "lots" in row 5`)
}

func TestNorwayIsNotFalse(t *testing.T) {
	read(t, "type,time,player,country\nx,2027-01-09,a,US\nx,2027-01-09,b,NA\nrefund,2027-01-09,c,NO\n", plain).
		expect("extra", `{"country":"US"}`, `{"country":"NA"}`, `{"country":"NO"}`)
}

func TestTypeThatIsTypedInTwoWaysIsOne(t *testing.T) {
	read(t, "type,time,player\nLevelUp,2027-01-09,a\nlevelup.,2027-01-09,b\nLevelUp,2027-01-09,c\n", plain).
		expect("type", "LevelUp", "LevelUp", "LevelUp").expectNote(`the type "levelup." is read as "LevelUp"`)
}

func TestLabelsAmongTextStayAsWritten(t *testing.T) {
	read(t, "type,time,player,stage,item\nx,2027-01-09,a,1.10,007\nx,2027-01-09,b,1.2,12\nx,2027-01-09,c,1.2.1,axe\n", plain).
		expect("extra", `{"item":"007","stage":"1.10"}`, `{"item":"12","stage":"1.2"}`, `{"item":"axe","stage":"1.2.1"}`)
}

func TestDictThatPythonPrintedIsAnObject(t *testing.T) {
	read(t, `type,time,player,bag
x,2027-01-09,p,"{'full': True, 'key': None, 'name': ""Ann's"", 'note': 'a\nb None'}"
`, plain).expect("extra", `{"bag":{"full":true,"key":null,"name":"Ann's","note":"a\nb None"}}`)
}

var inCells = mapping.Options{Map: names{"player": "data.who.id", "time": "Data.At", "price": "data.price"}, Ignore: []string{"data.ip"}}

func TestPathsLeadIntoCells(t *testing.T) {
	read(t, `type;Data;tip
buy;"{""who"": {""id"": 76561197960287931}, ""at"": ""13/01/2027"", ""price"": 1.234, ""ip"": ""10.0.0.9""}";0,5
buy;{'who': {'id': 'b'}, 'at': '02/01/2027', 'price': None, 'IP': '10.0.0.9'};
buy;{"who": {"id": "c"}, "ip": "10.0.0.9;
buy;{'at': '02/01/2027', 'ip': '10.0.0.9'};
buy;{'who': {'id': 'e'}, 'ip': '10.0.0.9'};1;2
`, mapped(inCells)).expect("player date extra",
		`76561197960287931 2027-01-13 {"data":{"who":{"id":76561197960287931},"at":"13/01/2027","price":1.234},"price":1.234,"tip":0.5}`,
		`b 2027-01-02 {"data":{"who":{"id":"b"},"at":"02/01/2027","price":null}}`).
		expectRefusals(`:4: row 4, column "data": the cell is not valid JSON`, ":6: row 6: cell 4", `:5: "player" is missing`).expectNowhere("10.0.0.9")
}

func TestPathThatNoCellHoldsRefusesTheTable(t *testing.T) {
	try(t, "type,data\nx,\"{'who': {'id': 1}, 'at': '2027-01-09', 'price': 1, 'addr': 1}\"\n", mapped(inCells)).expectError(`--ignore names "data.ip", and no cell holds that`)
	try(t, "type,data\nx,\"{'who': 1, 'at': '2027-01-09', 'price': 1, 'ip': 1}\"\n", mapped(inCells)).expectError(`--map names "data.who.id", and no cell holds that`)
}

func TestMappedContextStartsEachSessionThatHasNoStart(t *testing.T) {
	read(t, `type,time,player,session,os
jump,2027-01-09 10:05,p,a,ios
jump,2027-01-09 10:01,p,a,ios
session_start,2027-01-09 11:00,p,b,web
jump,2027-01-09 11:01,p,b,
push,2027-01-10 09:00,p,,ios
`, mapped(mapping.Options{Map: names{"context.platform": "os"}, Set: names{"context.version": "1.10"}})).
		expect("type clock session extra",
			`jump 10:05:00 a {"context":{"platform":"ios","version":"1.10"}}`,
			`jump 10:01:00 a {"context":{"platform":"ios","version":"1.10"}}`,
			`session_start 11:00:00 b {"context":{"platform":"web","version":"1.10"}}`,
			`jump 11:01:00 b {"context":{"version":"1.10"}}`,
			`push 09:00:00  {"context":{"platform":"ios","version":"1.10"}}`,
			`session_start 10:01:00 a {"context":{"platform":"ios","version":"1.10"}}`)
}
