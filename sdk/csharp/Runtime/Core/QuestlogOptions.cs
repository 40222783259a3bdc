#nullable enable
using System;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>How a <see cref="QuestlogClient"/> works. Only <see cref="Url"/> is required.</summary>
    public sealed class QuestlogOptions
    {
        /// <summary>Where Questlog is served, such as https://questlog.example.com.</summary>
        public string Url { get; set; } = "";

        /// <summary>A game key. A server on loopback may need none.</summary>
        public string? Key { get; set; }

        /// <summary>The folder for the queue: by default questlog-queue, which Unity keeps in its persistent data path.</summary>
        public string Directory { get; set; } = "questlog-queue";

        /// <summary>The context that every player starts with, such as the game's version. It adds to what the SDK can tell.</summary>
        public JObject? Context { get; set; }

        /// <summary>While false, nothing is sent or stored. A SetConsent(false) in an earlier run overrules it.</summary>
        public bool Consent { get; set; } = true;

        /// <summary>How long a board or a parameter may take before the fallback is used.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(2);

        /// <summary>How often queued events are sent.</summary>
        public TimeSpan FlushInterval { get; set; } = TimeSpan.FromSeconds(5);

        /// <summary>How long a session may go without an event before a heartbeat is logged.</summary>
        public TimeSpan Heartbeat { get; set; } = TimeSpan.FromMinutes(1);

        /// <summary>Past this size the oldest events are dropped.</summary>
        public int MaxQueueBytes { get; set; } = 16 << 20;

        /// <summary>Is told of whatever goes wrong, on any thread, since no method throws. By default it is written to the console.</summary>
        public Action<string>? OnError { get; set; }

        /// <summary>The clock that dates events.</summary>
        public Func<DateTimeOffset> Now { get; set; } = () => DateTimeOffset.UtcNow;

        /// <summary>Replaces the folder, as on a console with its own save system.</summary>
        public IStorage? Storage { get; set; }

        /// <summary>Replaces .NET's threads, timers and HttpClient.</summary>
        public IPlatform? Platform { get; set; }

        internal QuestlogOptions Copy() => (QuestlogOptions)MemberwiseClone();
    }
}
