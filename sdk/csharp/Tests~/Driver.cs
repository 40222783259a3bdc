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

/// <summary>Carries out the commands of the suite in test/sdk. With UNITY it does so in Unity's frames.</summary>
internal sealed class Driver
{
    private readonly ConcurrentQueue<string> errors = new ConcurrentQueue<string>();
    private ConcurrentQueue<string> changes = new ConcurrentQueue<string>();
    private QuestlogClient client = null!;
    private Player player = null!;
    private Board board = null!;
    private long at;

#if UNITY
    private static void Main() => UnityEngine.Engine.Run(() => _ = new Driver().Serve());

    private static QuestlogClient Create(QuestlogOptions options, JObject command)
    {
        UnityEngine.Application.persistentDataPath = options.Directory;
        UnityEngine.Engine.AllowsHttp = (bool?)command["allowHttp"] ?? true;
        UnityEngine.Engine.Components.Clear();
        options.Directory = "";
        return QuestlogUnity.Create(options);
    }

    private static bool IsGameThread => UnityEngine.Engine.IsMainThread;

#if UNITY_WEBGL
    private static void Pause(bool paused) => UnityEngine.Engine.Send("OnApplicationFocus", !paused);
#else
    private static void Pause(bool paused) => UnityEngine.Engine.Send("OnApplicationPause", paused);
#endif

    private static void Quit() => UnityEngine.Engine.Send("OnApplicationQuit");
#else
    private static void Main() => new Driver().Serve().Wait();

    private static QuestlogClient Create(QuestlogOptions options, JObject command) => new QuestlogClient(options);

    private static bool IsGameThread => true;

    private void Pause(bool paused) => (paused ? client.Suspend : (Action)client.Resume)();

    private void Quit() => client.Dispose();
#endif

    private async Task Serve()
    {
        using var input = new StreamReader(Console.OpenStandardInput(), Encoding.UTF8);
        using var output = new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false)) { AutoFlush = true };
        try
        {
            // A game that is paused or has quit runs no frame, so it waits for the next command on its main thread.
            for (bool frozen = false; (frozen ? input.ReadLine() : await Task.Run(input.ReadLine)) is string line;)
            {
                var command = JObject.Load(new JsonTextReader(new StringReader(line)) { DateParseHandling = DateParseHandling.None });
                Interlocked.Exchange(ref at, (long?)command["at"] ?? 0);
                Task<JToken?> done = Do(command);
                Thread.Sleep((int?)command["stallMs"] ?? 0);
                JToken result = await done ?? player.Id;
                output.WriteLine(new JObject { ["result"] = result, ["errors"] = Drain(errors) }.ToString(Formatting.None));
                frozen = (string?)command["op"] is "pause" or "quit";
            }
        }
        catch (Exception error)
        {
            Console.Error.WriteLine(error);
        }
        Environment.Exit(0);
    }

    private static JArray Drain(ConcurrentQueue<string> queue)
    {
        var items = new JArray();
        while (queue.TryDequeue(out string? item))
        {
            items.Add(item);
        }
        return items;
    }

    private static JObject Describe(Quest quest) => new JObject
    {
        ["id"] = quest.Id,
        ["type"] = quest.Type,
        ["title"] = quest.Title,
        ["tags"] = JObject.FromObject(quest.Tags),
        ["rewards"] = new JArray(quest.Rewards.Select(reward =>
            reward.Amount == 0 ? new JObject { ["item"] = reward.Item } : new JObject { ["item"] = reward.Item, ["amount"] = reward.Amount })),
        ["data"] = JObject.FromObject(quest.Data),
        ["propensity"] = quest.Propensity,
    };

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
                client = Create(new QuestlogOptions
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
                    Context = command["context"] as JObject,
                }, command);
                player = await client.PlayerAsync(Text("player"));
                ConcurrentQueue<string> told = changes = new ConcurrentQueue<string>();
                player.Changed += name => told.Enqueue(IsGameThread ? name : "a call on another thread");
                if (command["level"] is JToken level)
                {
                    player.SetContext("level", level);
                }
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
            case "quest": return Describe(board.Quests[0]);
            case "assignment":
                Assignment served = (await player.AssignmentAsync(Text("experiment")))!;
                return new JObject { ["variant"] = served.Variant, ["params"] = served.Params, ["enrolled"] = served.Enrolled, ["reason"] = served.Reason };
            case "discard":
                client.SetConsent(false);
                await client.CloseAsync();
                Drain(errors);
                return null;
            case "changes": return Drain(changes);
            case "pause": Pause(true); return null;
            case "unpause": Pause(false); return null;
            case "quit": Quit(); return null;
            case "held": return new JArray(player.Held);
            case "param": return await player.ParamAsync(Text("experiment"), Text("name"), -1);
            case "flag": return await player.FlagAsync(Text("name"), -1);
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
