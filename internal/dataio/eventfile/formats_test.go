package eventfile_test

import (
	"testing"

	"github.com/questlog/questlog/internal/dataio/eventfile"
	"github.com/questlog/questlog/internal/dataio/mapping"
)

// The records in this file are made up, in the shapes that each tool documents.

const all = "clock type player session extra"

func format(t *testing.T, name string) eventfile.Options {
	t.Helper()
	f, err := mapping.LoadFormat(name)
	if err != nil {
		t.Fatal(err)
	}
	return mapped(mapping.Options{Format: f})
}

func TestFirebase(t *testing.T) {
	read(t, `{"event_date":"20270115","event_timestamp":"1800000000123456","event_name":"quest_accept","user_id":null,"user_pseudo_id":"dev","device":{"advertising_id":"secret"},`+
		`"event_params":[{"key":"ga_session_id","value":{"string_value":null,"int_value":"77"}},{"key":"quest","value":{"string_value":"007"}},{"key":"id","value":{"double_value":1.5}}]}
{"event_timestamp":"1800000060000000","event_name":"login","user_id":"ann","user_pseudo_id":"dev","user_properties":[{"key":"tier","value":{"string_value":"gold","set_timestamp_micros":"1"}}]}
{"event_timestamp":"1800000120000000","event_name":"app_remove","user_pseudo_id":"dev","event_params":[{"key":"ga_session_id","value":{"int_value":"77"}}]}`, format(t, "Firebase")).
		expect(all,
			`08:00:00.123 quest_accept dev 77 {"device":{},"event_date":"20270115","ga_session_id":77,"original_id":1.5,"quest":"007"}`,
			`08:01:00 login ann  {"user_properties":{"tier":"gold"},"user_pseudo_id":"dev"}`,
			`08:02:00 app_remove dev  {"ga_session_id":77,"original_session":77,"passive":true}`,
			`08:01:00 alias ann  {"previous":"dev","_sender":"server"}`)
}

func TestFirebaseExperimentCountsFromItsEarliestRecordInAnyFile(t *testing.T) {
	const device = `"user_pseudo_id":"d","platform":"IOS","app_info":{"version":"1.10"},"user_properties":[{"key":"firebase_exp_7","value":{"string_value":"1"}}]}`
	const stored = `"platform":"IOS","user_properties":{"firebase_exp_7":"1"}}`
	read(t, archive(t,
		"0.json", `{"event_timestamp":1800000060000000,"event_name":"session_start",`+device,
		"1.json", `{"event_timestamp":1800000000000000,"event_name":"first_open",`+device), format(t, "ga4")).
		expect(all,
			`08:01:00 session_start d  {"app_info":{"version":"1.10"},"context":{"platform":"ios","version":"1.10"},`+stored,
			`08:00:00 first_open d  {"app_info":{"version":"1.10"},`+stored,
			`08:00:00 assignment d  {"context":{"platform":"ios","version":"1.10"},"experiment":"firebase_exp_7","variant":"1"}`)
}

func TestGameAnalytics(t *testing.T) {
	read(t, `{"arrival_ts":1800000009,"ip":"10.0.0.0","country_code":"DE","data":{"category":"user","client_ts":1800000000,"user_id":"gm","session_id":"s","platform":"mac_osx","custom_fields":{"zone":"cave"}}}
{"data":{"category":"design","event_id":"Boss:Kill","value":2,"client_ts":1800000060,"user_id":"gm","oaid":"secret","ab_id":"x1","ab_variant_id":"2"}}`, format(t, "gameanalytics")).
		expect(all,
			`08:00:00 session_start gm s {"arrival_ts":1800000009,"category":"user","client_ts":1800000000,"context":{"country":"DE","platform":"macos"},"country_code":"DE","platform":"mac_osx","session_id":"s","user_id":"gm","zone":"cave"}`,
			`08:01:00 Boss:Kill gm  {"ab_id":"x1","ab_variant_id":"2","category":"design","client_ts":1800000060,"event_id":"Boss:Kill","original_type":"design","user_id":"gm","value":2}`,
			`08:01:00 assignment gm  {"experiment":"x1","variant":"2"}`)
}

// The ids are those that release 1ef78c7 stored for the same records.
func TestRecordsKeepTheIDsThatEarlierReleasesGaveThem(t *testing.T) {
	read(t, `{"data":{"category":"design","event_id":"Boss:Kill","client_ts":1800000060,"user_id":"gm","oaid":"secret"}}`, format(t, "gameanalytics")).expect("id", "row-9328bd82fa655e6cd339-1")
	read(t, `{"event_timestamp":"1800000120000000","event_name":"app_remove","user_pseudo_id":"dev","event_params":[{"key":"ga_session_id","value":{"int_value":"77"}}]}`, format(t, "ga4")).
		expect("id", "row-3dcb95f1ea78cd878c81-1")
	read(t, "type;time;player;gold;context.os;bag\nx;2027-01-09;a;2,5;ios;{'full': True}\nx;2027-01-09;b;#DIV/0!;;\n", plain).expect("id", "row-3d5fcce5f302a9dd3320-1", "row-5e44abcc4df4b98ea1a8-1")
}

func TestPlayFabHasOnePersonAndNoWhereabouts(t *testing.T) {
	read(t, `{"EventName":"player_logged_in","EventId":"e1","EntityType":"player","EntityId":"PF1","Timestamp":"2027-01-15T08:00:00.1234567Z","IPV4Address":"10.0.0.0","Location":{"CountryCode":"SE","Latitude":59.3,"Longitude":18.1}}
{"EventName":"title_updated","EventId":"e2","EntityType":"title","EntityId":"T","Timestamp":"2027-01-15T08:00:00Z"}
{"FullName":{"Name":"metric"},"Id":"e3","Timestamp":"2027-01-15T08:01:00Z","EntityLineage":{"master_player_account":"PF1"},"Payload":{"name":"gold","value":3}}
{"EventName":"entity_logged_in","EventId":"e4","EntityType":"title_player_account","EntityId":"TP1","EntityLineage":{"MasterPlayerAccountId":"PF1"},"Timestamp":"2027-01-15T08:02:00Z"}
{"EventName":"character_created","EventId":"e5","EntityType":"character","EntityId":"C1","PlayerId":"PF1","Timestamp":"2027-01-15T08:03:00Z"}
{"EventName":"duel","EventId":"e6","EntityType":"player","EntityId":"PF1","PlayerId":"rival","Timestamp":"2027-01-15T08:04:00Z"}
{"EventName":"player_device_info","EventId":"e7","EntityType":"player","EntityId":"PF1","DeviceInfo":{"Platform":"IPhonePlayer"},"Timestamp":"2027-01-15T08:05:00Z"}
{"EventName":"sent_push_notification","EventId":"e8","EntityType":"player","EntityId":"PF1","Timestamp":"2027-01-16T09:00:00Z"}`, format(t, "playfab")).
		expect(all,
			`08:00:00.123 player_logged_in PF1  {"EntityType":"player","Location":{"CountryCode":"SE"}}`,
			`08:01:00 metric PF1  {"EntityLineage":{"master_player_account":"PF1"},"FullName":{"Name":"metric"},"name":"gold","value":3}`,
			`08:02:00 entity_logged_in PF1  {"EntityId":"TP1","EntityLineage":{"MasterPlayerAccountId":"PF1"},"EntityType":"title_player_account"}`,
			`08:03:00 character_created PF1  {"EntityType":"character","PlayerId":"PF1","original_player":"C1"}`,
			`08:04:00 duel PF1  {"EntityType":"player","PlayerId":"rival"}`,
			`08:05:00 player_device_info PF1  {"DeviceInfo":{"Platform":"IPhonePlayer"},"EntityType":"player"}`,
			`09:00:00 sent_push_notification PF1  {"EntityType":"player","passive":true}`,
			`08:00:00.123 session_start PF1  {"context":{"country":"SE","platform":"ios"}}`).
		expectNote(`records whose EntityType is "title" are left out, unless --include names that value: 1`)

	read(t, `Timestamp,FullName_Name,EventId,Entity_Id,Entity_Type,EventData
2027-01-15 08:00:00,character_created,e1,C1,character,"{""PlayerId"":""PF1"",""IPV4Address"":""10.0.0.0"",""PlayerProfile"":{""Locations"":[{""Latitude"":10.0}]}}"
2027-01-15 08:00:00,,e2,PF1,player,"{""Location_Longitude"":10.0}"
`, format(t, "playfab")).expect("player", "PF1").expectRefusals(`:3: "type" is missing`).expectNowhere("10.0")
}

func TestUnityCountsATransactionOnceAndLeavesOutDevelopment(t *testing.T) {
	const export = `ENVIRONMENT_NAME,EVENT_ID,EVENT_LEVEL,EVENT_NAME,EVENT_TIMESTAMP,USER_ID,EVENT_JSON
production,9,0,gameStarted,2027-01-15 08:00:00.000,un,"{
  ""sessionID"": ""s"", ""userLevel"": 4, ""platform"": ""ANDROID_MOBILE"", ""idfv"": ""secret""
}"
production,11,1,transaction,2027-01-15 08:01:00.000 Z,un,"{""eventUUID"": ""u"", ""productCategory"": ""REAL_CURRENCY""}"
production,10,0,transaction,2027-01-15 08:01:00.000 Z,un,"{""eventUUID"": ""u"", ""convertedProductAmount"": 499}"
production,12,,transaction,2027-01-15 08:01:00.000 Z,un,"{""eventLevel"": 1}"
development,13,0,cheat,2027-01-15 08:02:00.000,dev,{}
`
	opts := format(t, "unity")
	read(t, export, opts).expect(all,
		`08:00:00 session_start un s {"ENVIRONMENT_NAME":"production","EVENT_LEVEL":0,"context":{"platform":"android"},"platform":"ANDROID_MOBILE","sessionID":"s","userLevel":4}`,
		`08:01:00 transaction un  {"ENVIRONMENT_NAME":"production","EVENT_ID":"10","EVENT_LEVEL":0,"convertedProductAmount":499,"eventUUID":"u"}`).
		expectNote(`records whose ENVIRONMENT_NAME is "development" are left out`)
	opts.Include = []string{"Development"}
	read(t, export, opts).expect("type", "session_start", "transaction", "cheat")
}

func TestAmplitude(t *testing.T) {
	read(t, archive(t, "1/1_2027-01-15_8#0.json.gz",
		`{"uuid":"u1","event_type":"Quest Submit","event_time":"2027-01-15 08:00:00.250000","user_id":null,"device_id":"am","session_id":-1,"ip_address":"10.0.0.0","event_properties":{"quest":"q","time":12}}
{"uuid":"u2","event_type":"$identify","event_time":"2027-01-15 08:01:00","device_id":"am","session_id":5,"platform":"iOS"}
{"uuid":"u3","event_type":"jump","event_time":"2027-01-15 08:02:00","device_id":"am","session_id":5,"platform":"iOS","event_properties":{"passive":true}}
{"uuid":"u4","event_type":"jump","event_time":"2027-01-15 08:03:00","user_id":"ann","device_id":"am","session_id":5,"user_properties":{"[Experiment] shop":"b"}}`), format(t, "amplitude")).
		expect(all,
			`08:00:00.25 quest_submit am  {"original_time":12,"quest":"q"}`,
			`08:01:00 $identify am  {"original_session":5,"passive":true,"platform":"iOS"}`,
			`08:02:00 jump am 5 {"original_passive":true,"platform":"iOS"}`,
			`08:03:00 jump ann 5 {"device_id":"am","user_properties":{"[Experiment] shop":"b"}}`,
			`08:02:00 session_start am 5 {"context":{"platform":"ios"}}`,
			`08:03:00 alias ann  {"previous":"am","_sender":"server"}`,
			`08:03:00 assignment ann  {"experiment":"shop","variant":"b"}`)
}

func TestWhatIsIgnoredIsStoredUnderNoSpellingAndInNoAlias(t *testing.T) {
	opts := format(t, "amplitude")
	opts.Ignore = []string{"device_id"}
	read(t, "Event Type,Event Time,User ID,Device ID,IP Address\njump,2027-01-15 08:00:00,ann,am,10.0.0.0\n", opts).expect("type player extra", "jump ann {}")
}

func TestEventThatOnlySharesItsNameWithAKnownTypeIsKept(t *testing.T) {
	const export = `{"uuid":"u1","event_type":"Feedback","event_time":"2027-01-15 08:00:00","device_id":"am","event_properties":{"comment":"Fun"}}
{"uuid":"u2","event_type":"player_row","event_time":"2027-01-15 08:00:00","device_id":"am","event_properties":{"experiment":"e","variant":"a"}}`
	opts := format(t, "amplitude")
	read(t, export, opts).expect("id type", "original-u1 original_feedback", "original-u2 original_player_row").expectNote(`"text" is missing`)
	opts.Map = names{"text": "event_properties.comment"}
	read(t, export, opts).expect("id type", "u1 feedback", "original-u2 original_player_row")
}

func TestExportThatWentThroughASpreadsheetKeepsItsNumbers(t *testing.T) {
	read(t, "EVENT_NAME;EVENT_TIMESTAMP;USER_ID;PRICE\nbuy;15.01.2027 08:00;u;1.200\nbuy;15.01.2027 08:01;u;4,99 €\n", format(t, "unity")).
		expect("date extra", `2027-01-15 {"PRICE":1200}`, `2027-01-15 {"PRICE":4.99}`)
}
