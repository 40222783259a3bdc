#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>Takes events from every player, stores them and sends them.</summary>
    internal sealed class Outbox
    {
        private const string EventsPath = "/v1/events";
        private const int MaxEventBytes = 64 << 10;
        private const int LastSendBytes = 128 << 10;
        private const double MaxBackoffMs = 60_000;
        private static readonly string[] Envelope = { "id", "type", "time", "player", "session", "sent_at", "_received_at" };
        public static readonly TimeSpan SaveDelay = TimeSpan.FromMilliseconds(50);
        private static readonly TimeSpan UploadTimeout = TimeSpan.FromSeconds(30);

        private readonly string run = EventQueue.RandomId().Substring(0, 20);
        private volatile bool consent;
        private long count;
        private string lastPlayer = "";
        private string? lastError;
        private bool saveDue;
        private Task<bool>? uploading;
        private int batchBytes = 512 << 10;
        private int failures;
        private TimeSpan retryAt;

        public Outbox(QuestlogOptions options)
        {
            Options = options;
            consent = options.Consent;
            Platform = options.Platform ?? new DotNetPlatform();
            Queue = new EventQueue(Gate, options.Storage ?? new FolderStorage(options.Directory), options.MaxQueueBytes);
            Connection = new Connection(options, Platform, () => consent);
        }

        /// <summary>Guards the state of the client and all its players. It is never held during I/O.</summary>
        public object Gate { get; } = new object();

        public QuestlogOptions Options { get; }

        public IPlatform Platform { get; }

        public EventQueue Queue { get; }

        public Connection Connection { get; }

        public bool Consent { get => consent; set => consent = value; }

        public bool Failing => failures > 0;

        public long Now => Options.Now().ToUnixTimeMilliseconds();

        public void Report(string message)
        {
            try
            {
                if (Interlocked.Exchange(ref lastError, message) != message)
                {
                    (Options.OnError ?? (text => Console.Error.WriteLine("Questlog: " + text)))(message);
                }
            }
            catch (Exception)
            {
                // There is nobody left to tell.
            }
        }

        /// <summary>Runs work under the gate, and keeps whatever it throws from the game.</summary>
        public void Guarded(Action work)
        {
            try
            {
                lock (Gate)
                {
                    work();
                }
            }
            catch (Exception error)
            {
                Report(error.Message);
            }
        }

        /// <summary>Runs work off the game's thread, and returns whether it succeeded.</summary>
        public Task<bool> InBackground(string failure, Action work) => Platform.Background(() => Try(failure, work));

        private bool Try(string failure, Action work)
        {
            try
            {
                work();
                return true;
            }
            catch (Exception error)
            {
                Report(failure + ": " + error.Message);
                return false;
            }
        }

        /// <summary>Queues an event, under the gate. Its id and time are fixed here, so every retry is a copy of it.</summary>
        public void Add(string type, long time, string player, string? session, JObject? fields)
        {
            if (!consent)
            {
                return;
            }
            using var text = new StringWriter(CultureInfo.InvariantCulture);
            using var json = new JsonTextWriter(text);
            json.WriteStartObject();
            json.WritePropertyName("id");
            json.WriteValue(run + "-" + count++.ToString(CultureInfo.InvariantCulture));
            json.WritePropertyName("type");
            json.WriteValue(type);
            json.WritePropertyName("time");
            json.WriteValue(time);
            json.WritePropertyName("player");
            json.WriteValue(player);
            json.WritePropertyName("session");
            json.WriteValue(session);
            foreach (JProperty field in fields?.Properties() ?? Enumerable.Empty<JProperty>())
            {
                json.WritePropertyName(Array.IndexOf(Envelope, field.Name) < 0 ? field.Name : "original_" + field.Name);
                field.Value.WriteTo(json);
            }
            json.WriteEndObject();
            string line = text.ToString();
            int bytes = EventQueue.SizeOf(line);
            if (bytes > MaxEventBytes)
            {
                Report($"an event of type {type} is left out: it is larger than 64 KiB");
                return;
            }
            Queue.Add(line, bytes);
            lastPlayer = player;
            _ = SaveSoon();
        }

        public void Remember(string name, string text)
        {
            if (consent)
            {
                Queue.Put(name, text);
                _ = SaveSoon();
            }
        }

        private async Task SaveSoon()
        {
            if (saveDue)
            {
                return;
            }
            saveDue = true;
            await Platform.Delay(SaveDelay, CancellationToken.None);
            lock (Gate)
            {
                saveDue = false;
            }
            await SaveAsync();
            if (Queue.Bytes >= batchBytes)
            {
                FlushIfDue();
            }
        }

        /// <summary>Takes over what earlier runs left: a refusal of consent, or events.</summary>
        public void Load()
        {
            Queue.IfRefused(() => consent = false);
            Queue.Load();
        }

        public bool Save() => Try("events are kept only in memory, as they cannot be stored", () => Queue.Save(() => consent));

        public Task<bool> SaveAsync() => Platform.Background(Save);

        public void FlushIfDue()
        {
            lock (Gate)
            {
                if (uploading?.IsCompleted != false && Connection.Elapsed >= retryAt)
                {
                    _ = FlushAsync();
                }
            }
        }

        /// <summary>Sends all that is queued now, and stops at the first failure.</summary>
        public async Task<bool> FlushAsync()
        {
            Segment? last;
            lock (Gate)
            {
                last = Queue.Newest;
            }
            while (true)
            {
                Task<bool> upload;
                lock (Gate)
                {
                    if (last == null || last.Gone)
                    {
                        return true;
                    }
                    upload = uploading = uploading?.IsCompleted == false ? uploading : UploadAsync();
                }
                if (!await upload)
                {
                    return false;
                }
                lock (Gate)
                {
                    last = ReportDropped() ? Queue.Newest : last;
                }
            }
        }

        /// <summary>
        /// Stores the queue and sends its newest events, with no need of another frame, and waits a while for them
        /// to leave. They stay queued, as the answer may never be seen. The caller does not hold the gate.
        /// </summary>
        public void SaveAndSendLast(TimeSpan wait)
        {
            Save();
            List<string> events;
            lock (Gate)
            {
                events = Queue.Latest(LastSendBytes);
            }
            if (events.Count > 0)
            {
                Try("the last events stay queued", () => Connection.PostLast(EventsPath, Body(events), Failing ? TimeSpan.Zero : wait));
            }
        }

        private bool ReportDropped()
        {
            int dropped = Queue.Dropped;
            if (dropped == 0 || lastPlayer.Length == 0)
            {
                return false;
            }
            Queue.Dropped = 0;
            Report(FormattableString.Invariant($"the queue was full, and its {dropped} oldest events were dropped"));
            Add("events_dropped", Now, lastPlayer, null, new JObject { ["count"] = dropped });
            return true;
        }

        // It starts under the gate.
        private async Task<bool> UploadAsync()
        {
            if (!consent || Connection.Pause(EventsPath) > TimeSpan.Zero)
            {
                return false;
            }
            List<string> events = Queue.Take(batchBytes);
            string? fault = events.Count == 0 ? null : await SendAsync(events);
            lock (Gate)
            {
                Queue.Settle(sent: fault == null);
                failures = fault == null ? 0 : failures + 1;
                double backoffMs = Math.Min(Options.FlushInterval.TotalMilliseconds * Math.Pow(2, failures - 1), MaxBackoffMs);
                retryAt = fault == null ? TimeSpan.Zero : Connection.Elapsed + Connection.Jitter(backoffMs);
                _ = SaveSoon();
            }
            if (fault != null && consent)
            {
                Report("events stay queued, as they cannot be sent: " + fault);
            }
            return fault == null;
        }

        private async Task<string?> SendAsync(List<string> events)
        {
            Request? request = null;
            if (!await InBackground("events cannot be encoded", () => request = Connection.Encode(Body(events))))
            {
                return "they cannot be encoded";
            }
            Reply reply = await Connection.PostAsync(EventsPath, request!, new NetworkTimeout(Platform, UploadTimeout));
            if (reply.Status == 413)
            {
                batchBytes = Math.Max(batchBytes / 2, MaxEventBytes);
            }
            // A hotel's login page also answers 200.
            if (!(reply.Answer?["rejected"] is JArray rejected) || !JToken.DeepEquals(reply.Answer["accepted"], new JValue(events.Count - rejected.Count)))
            {
                return reply.Error;
            }
            foreach (JObject refusal in rejected.OfType<JObject>())
            {
                string refused = (refusal["index"]?.Type == JTokenType.Integer ? events.ElementAtOrDefault((int)refusal["index"]!) : null) ?? "";
                Report($"an event was refused: {Json.Text(refusal["error"])}: {refused.Substring(0, Math.Min(refused.Length, 200))}");
            }
            return null;
        }

        private string Body(List<string> events)
        {
            string start = FormattableString.Invariant($"{{\"sent_at\":{Now},");
            var body = new StringBuilder();
            foreach (string json in events)
            {
                body.Append(start).Append(json, 1, json.Length - 1).Append('\n');
            }
            return body.ToString();
        }
    }
}
