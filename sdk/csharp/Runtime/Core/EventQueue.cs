#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Questlog
{
    /// <summary>A run of events that is stored under one name.</summary>
    internal sealed class Segment
    {
        public Segment(string id) => Id = id;

        /// <summary>Starts with the time of the first event, so that names sort by age.</summary>
        public string Id { get; }

        /// <summary>Changes with the events. A stored text is never rewritten, so another process may send and remove it.</summary>
        public string Name { get; set; } = "";

        public Queue<string> Events { get; } = new Queue<string>();

        public int Bytes { get; set; }

        public bool Gone { get; set; }
    }

    /// <summary>
    /// Events that wait to be sent, and other state. All is in memory, and <see cref="Save"/> makes the storage match.
    /// Load, Get and Save take the gate themselves, and never hold it during I/O. For all else the caller holds it.
    /// </summary>
    internal sealed class EventQueue
    {
        private const string EventsPrefix = "v1-events-";
        private const string DroppedName = "v1-dropped";
        /// <summary>Is stored for as long as consent is withdrawn.</summary>
        private const string RefusalName = "v1-no-consent";
        private const int SegmentBytes = 64 << 10;

        private readonly object gate;
        private readonly int maxBytes;
        private readonly string run = RandomId();
        private readonly LinkedList<Segment> waiting = new LinkedList<Segment>();
        private readonly List<Segment> sending = new List<Segment>();
        private readonly Dictionary<string, string> unsaved = new Dictionary<string, string>();
        private long changes;
        private int dropped;
        private bool wiping;

        private readonly object storageGate = new object();
        private readonly IStorage storage;
        private readonly Dictionary<string, Segment> stored = new Dictionary<string, Segment>();

        public EventQueue(object gate, IStorage storage, int maxBytes)
        {
            this.gate = gate;
            this.storage = storage;
            this.maxBytes = maxBytes;
        }

        public int Bytes { get; private set; }

        public Segment? Newest => waiting.Last?.Value ?? sending.LastOrDefault();

        /// <summary>Events that were dropped and have not been reported.</summary>
        public int Dropped
        {
            get => dropped;
            set
            {
                dropped = value;
                Put(DroppedName, value.ToString(CultureInfo.InvariantCulture));
            }
        }

        public static string RandomId() => Guid.NewGuid().ToString("N");

        public static int SizeOf(string json) => Encoding.UTF8.GetByteCount(json);

        /// <summary>What SetConsent was last told, until that is stored. The gate guards it.</summary>
        public bool? Answer { get; set; }

        /// <summary>Calls an action under the gate if an earlier run withdrew consent, and this one has not answered since.</summary>
        public void IfRefused(Action act)
        {
            lock (storageGate)
            {
                bool refused = storage.Read(RefusalName) != null;
                lock (gate)
                {
                    if (refused && Answer == null)
                    {
                        act();
                    }
                }
            }
        }

        /// <summary>Takes over what earlier runs left. It comes before any event is added.</summary>
        public void Load()
        {
            lock (storageGate)
            {
                _ = int.TryParse(storage.Read(DroppedName), out int droppedBefore);
                var segments = new List<Segment>();
                foreach (string name in storage.List().Where(name => name.StartsWith(EventsPrefix, StringComparison.Ordinal)).OrderBy(name => name, StringComparer.Ordinal))
                {
                    var segment = new Segment(name.Split('.')[0]) { Name = name };
                    foreach (string line in (storage.Read(name) ?? "").Split('\n'))
                    {
                        if (line.StartsWith("{\"", StringComparison.Ordinal) && line[line.Length - 1] == '}')
                        {
                            segment.Events.Enqueue(line);
                            segment.Bytes += SizeOf(line);
                        }
                    }
                    segments.Add(segment);
                    stored[name] = segment;
                }
                lock (gate)
                {
                    dropped = droppedBefore;
                    sending.AddRange(segments);
                    Settle(sent: false);
                    if (wiping)
                    {
                        Clear();
                    }
                }
            }
        }

        public void Add(string json, int bytes)
        {
            Segment? segment = waiting.Last?.Value;
            if (segment == null || segment.Bytes + bytes > SegmentBytes)
            {
                segment = new Segment(FormattableString.Invariant($"{EventsPrefix}{DateTimeOffset.UtcNow.ToUnixTimeMilliseconds()}-{changes:D12}"));
                waiting.AddLast(segment);
            }
            segment.Events.Enqueue(json);
            Resize(segment, bytes);
            Trim();
        }

        private void Resize(Segment segment, int bytes)
        {
            segment.Bytes += bytes;
            segment.Name = ""; // Save gives it a new one
            Bytes += bytes;
            changes++;
        }

        private void Trim()
        {
            while (Bytes > maxBytes && waiting.First?.Value is Segment oldest)
            {
                if (oldest.Events.Count > 0)
                {
                    Resize(oldest, -SizeOf(oldest.Events.Dequeue()));
                    Dropped++;
                }
                else
                {
                    oldest.Gone = true;
                    waiting.RemoveFirst();
                }
            }
        }

        /// <summary>Returns the oldest events, which stay stored until <see cref="Settle"/> is told that they were sent.</summary>
        public List<string> Take(int most)
        {
            int bytes = 0;
            while (waiting.First?.Value is Segment next && (bytes == 0 || bytes + next.Bytes <= most))
            {
                waiting.RemoveFirst();
                sending.Add(next);
                bytes += next.Bytes;
            }
            Bytes -= bytes;
            return sending.SelectMany(segment => segment.Events).ToList();
        }

        /// <summary>Returns the newest events that fit in a size, and leaves them queued.</summary>
        public List<string> Latest(int most)
        {
            int bytes = 0;
            return sending.Concat(waiting).Reverse().TakeWhile(segment => (bytes += segment.Bytes) <= most).Reverse().SelectMany(segment => segment.Events).ToList();
        }

        public void Settle(bool sent)
        {
            sending.Reverse();
            foreach (Segment segment in sending)
            {
                segment.Gone = sent;
                if (!sent)
                {
                    waiting.AddFirst(segment);
                    Bytes += segment.Bytes;
                }
            }
            sending.Clear();
            Trim();
        }

        public void Put(string name, string text) => unsaved[name] = text;

        public string? Get(string name)
        {
            lock (storageGate)
            {
                lock (gate)
                {
                    if (unsaved.TryGetValue(name, out string? text) || wiping)
                    {
                        return text;
                    }
                }
                return storage.Read(name);
            }
        }

        /// <summary>Forgets everything. The next Save empties the storage.</summary>
        public void Clear()
        {
            sending.AddRange(waiting);
            waiting.Clear();
            Bytes = dropped = 0;
            Settle(sent: true);
            unsaved.Clear();
            wiping = true;
        }

        /// <summary>Writes events before other state and removes last, so that a crash can repeat an event but not lose one.</summary>
        public void Save(Func<bool> mayWrite)
        {
            lock (storageGate)
            {
                WipeIfDue();
                StoreAnswer();
                var changed = new List<(Segment Segment, string Name, string[] Events)>();
                KeyValuePair<string, string>[] state;
                lock (gate)
                {
                    if (!mayWrite())
                    {
                        return;
                    }
                    foreach (Segment segment in sending.Concat(waiting).Where(segment => !stored.ContainsKey(segment.Name)))
                    {
                        segment.Name = FormattableString.Invariant($"{segment.Id}.{run}-{changes++}");
                        changed.Add((segment, segment.Name, segment.Events.ToArray()));
                    }
                    state = unsaved.ToArray();
                }
                var replaced = new Dictionary<Segment, string>();
                try
                {
                    foreach ((Segment segment, string name, string[] events) in changed)
                    {
                        storage.Write(name, string.Join("\n", events) + "\n");
                        stored[name] = segment;
                        replaced[segment] = name;
                    }
                    WriteState(state);
                }
                finally
                {
                    RemoveObsolete(replaced);
                }
            }
        }

        private void WipeIfDue()
        {
            lock (gate)
            {
                if (!wiping)
                {
                    return;
                }
            }
            foreach (string name in storage.List().Where(name => name != RefusalName).ToArray())
            {
                storage.Remove(name);
            }
            stored.Clear();
            lock (gate)
            {
                wiping = false;
            }
        }

        private void StoreAnswer()
        {
            bool? answer;
            lock (gate)
            {
                answer = Answer;
            }
            if (answer == false)
            {
                storage.Write(RefusalName, "1");
            }
            else if (answer == true && storage.Read(RefusalName) != null)
            {
                storage.Remove(RefusalName);
            }
            lock (gate)
            {
                if (Answer == answer)
                {
                    Answer = null;
                }
            }
        }

        private void WriteState(KeyValuePair<string, string>[] state)
        {
            foreach (KeyValuePair<string, string> entry in state)
            {
                storage.Write(entry.Key, entry.Value);
                lock (gate)
                {
                    if (unsaved.TryGetValue(entry.Key, out string? text) && text == entry.Value)
                    {
                        unsaved.Remove(entry.Key);
                    }
                }
            }
        }

        private void RemoveObsolete(Dictionary<Segment, string> replaced)
        {
            string[] obsolete;
            lock (gate)
            {
                obsolete = stored.Where(entry => entry.Value.Gone || (replaced.TryGetValue(entry.Value, out string? name) && name != entry.Key))
                    .Select(entry => entry.Key).ToArray();
            }
            foreach (string name in obsolete)
            {
                storage.Remove(name);
                stored.Remove(name);
            }
        }
    }
}
