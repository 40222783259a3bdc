#nullable enable
using System;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;
using Questlog;

/// <summary>Carries out the commands of the suite in test/sdk. On Mono it has one thread for continuations, as Unity has.</summary>
internal sealed class Driver : SynchronizationContext
{
    private readonly BlockingCollection<Action> frame = new BlockingCollection<Action>();
    private readonly ConcurrentQueue<string> errors = new ConcurrentQueue<string>();
    private QuestlogClient client = null!;
    private Player player = null!;
    private Board board = null!;
    private long at;

    public override void Post(SendOrPostCallback d, object? state) => frame.Add(() => d(state));

    private static void Main()
    {
        var driver = new Driver();
        if (Type.GetType("Mono.Runtime") != null)
        {
            SetSynchronizationContext(driver);
        }
        _ = driver.Serve().ContinueWith(served =>
        {
            Console.Error.Write(served.Exception);
            Environment.Exit(0);
        });
        foreach (Action work in driver.frame.GetConsumingEnumerable())
        {
            work();
        }
    }

    private async Task Serve()
    {
        using var input = new StreamReader(Console.OpenStandardInput(), Encoding.UTF8);
        using var output = new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false)) { AutoFlush = true };
        while (await Task.Run(input.ReadLine) is string line)
        {
            var command = JObject.Load(new JsonTextReader(new StringReader(line)) { DateParseHandling = DateParseHandling.None });
            Interlocked.Exchange(ref at, (long?)command["at"] ?? 0);
            JToken result = await Do(command) ?? player.Id;
            var reported = new JArray();
            while (errors.TryDequeue(out string? error))
            {
                reported.Add(error);
            }
            output.WriteLine(new JObject { ["result"] = result, ["errors"] = reported }.ToString(Formatting.None));
        }
    }

    private static long ThreadCalls() => File.Exists("/proc/thread-self/io")
        ? Regex.Matches(File.ReadAllText("/proc/thread-self/io"), @"sysc[rw]: (\d+)").Cast<Match>().Sum(count => long.Parse(count.Groups[1].Value))
        : 0;

    private async Task<JToken?> Do(JObject command)
    {
        string Text(string name) => (string?)command[name] ?? "";
        string[] Texts(string name) => command[name]?.Select(item => (string)item!).ToArray() ?? Array.Empty<string>();
        TimeSpan Time(string name) => TimeSpan.FromMilliseconds((double)command[name]!);
        var request = new BoardRequest
        {
            Board = Text("board") == "" ? null : Text("board"),
            Fallback = Texts("fallback").Select(id => new Quest { Id = id, Type = "own" }).ToArray(),
        };
        switch (Text("op"))
        {
            case "open":
                client = new QuestlogClient(new QuestlogOptions
                {
                    Url = Text("url"),
                    Key = Text("key"),
                    Directory = Text("directory"),
                    Consent = (bool)command["consent"]!,
                    Timeout = Time("timeoutMs"),
                    FlushInterval = Time("flushMs"),
                    Heartbeat = Time("heartbeatMs"),
                    MaxQueueBytes = (int)command["maxQueueBytes"]!,
                    OnError = errors.Enqueue,
                    Now = () => Interlocked.Read(ref at) is long time && time != 0 ? DateTimeOffset.FromUnixTimeMilliseconds(time) : DateTimeOffset.UtcNow,
                });
                player = await client.PlayerAsync(Text("player"));
                return null;
            case "burst":
                long before = ThreadCalls();
                for (int n = 0; n < (int)command["count"]!; n++)
                {
                    player.Track("step", new JObject { ["n"] = n });
                }
                return ThreadCalls() - before;
            case "board":
                board = await player.BoardAsync(request);
                return new JObject
                {
                    ["proposal"] = board.Proposal,
                    ["fallback"] = board.IsFallback,
                    ["refreshes"] = board.RefreshesAt > DateTimeOffset.UtcNow,
                    ["quests"] = new JArray(board.Quests.Select(quest => quest.Id)),
                };
            case "held": return new JArray(player.Held);
            case "param": return await player.ParamAsync(Text("experiment"), Text("name"), -1);
            case "save": return await client.SaveAsync();
            case "flush": return await client.FlushAsync();
            case "context": player.SetContext(Text("name"), command["value"]!); return null;
            case "track": player.Track(Text("type"), command["fields"] as JObject); return null;
            case "prefetch": await player.PrefetchAsync(request); return null;
            case "accept": player.Accept(board, Text("quest")); return null;
            case "submit": player.Submit(Text("quest")); return null;
            case "setHeld": player.SetHeld(Texts("quests")); return null;
            case "login": player.Login(Text("account")); return null;
            case "logout": player.Logout(); return null;
            case "suspend": client.Suspend(); return null;
            case "resume": client.Resume(); return null;
            case "consent": client.SetConsent((bool)command["value"]!); return null;
            case "close": await client.CloseAsync(); return null;
            default: throw new InvalidOperationException("unknown command " + Text("op"));
        }
    }
}
