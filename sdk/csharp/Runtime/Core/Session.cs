#nullable enable
using System;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>Logs one player's events, and begins and ends their sessions. The caller holds the gate.</summary>
    internal sealed class Session
    {
        /// <summary>A clock that goes back by less than this is being adjusted, and not set.</summary>
        private const long ClockSlackMs = 5000;

        private readonly Outbox outbox;
        private readonly Func<string> player;
        private readonly JObject context;
        private bool suspended;
        private long last;

        /// <summary>The time of a start that has yet to be logged.</summary>
        private long? startedAt;

        public Session(Outbox outbox, Func<string> player, JObject context)
        {
            this.outbox = outbox;
            this.player = player;
            this.context = context;
        }

        public string? Id { get; set; }

        /// <summary>Makes sure that a session is open, unless play is suspended, and returns the time.</summary>
        public long Touch()
        {
            long time = outbox.Now;
            double beatMs = Math.Max(outbox.Options.Heartbeat.TotalMilliseconds, outbox.Options.FlushInterval.TotalMilliseconds);
            // Heartbeats were missed, so the device slept without a word, or its clock was set.
            if (time - last > 3 * beatMs || time < last - ClockSlackMs)
            {
                EndAt(last);
                last = time;
            }
            if (Id == null && !suspended && outbox.Consent)
            {
                Id = EventQueue.RandomId();
                startedAt = last = Math.Max(time, last);
                _ = LogStartSoon();
            }
            return time;
        }

        /// <summary>The start waits a moment, so that it has the context that a game sets right after opening its player.</summary>
        private async Task LogStartSoon()
        {
            await outbox.Platform.Delay(Outbox.SaveDelay, CancellationToken.None);
            outbox.Guarded(LogStart);
        }

        public void LogStart()
        {
            if (startedAt is long time && Id != null)
            {
                outbox.Add("session_start", time, player(), Id, new JObject { ["context"] = context.DeepClone() });
            }
            startedAt = null;
        }

        /// <summary>Logs an event at any time, and leaves the session as it is.</summary>
        public void Note(long time, string type, JObject? fields)
        {
            LogStart();
            outbox.Add(type, time, player(), Id, fields);
        }

        public void Log(string type, JObject? fields)
        {
            long time = Touch();
            // The order of a quest's events matters, and only their times give it.
            LogAt(type.StartsWith("quest_", StringComparison.Ordinal) ? Math.Max(time, last + 1) : time, type, fields);
        }

        private void LogAt(long time, string type, JObject? fields = null)
        {
            last = Math.Max(time, last);
            Note(last, type, fields);
        }

        private void EndAt(long time)
        {
            if (Id != null)
            {
                LogAt(time, "session_end");
            }
            Id = null;
        }

        public void End()
        {
            if (Id != null)
            {
                EndAt(Touch());
            }
        }

        public long Beat()
        {
            long time = Touch();
            if (Id != null && time - last >= outbox.Options.Heartbeat.TotalMilliseconds)
            {
                LogAt(time, "session_heartbeat");
            }
            return time;
        }

        public void Suspend()
        {
            suspended = true;
            End();
        }

        public void Resume()
        {
            suspended = false;
            Touch();
        }
    }
}
