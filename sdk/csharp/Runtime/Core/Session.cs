#nullable enable
using System;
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
        private readonly Action onStart;
        private bool suspended;
        private long last;

        public Session(Outbox outbox, Func<string> player, Action onStart)
        {
            this.outbox = outbox;
            this.player = player;
            this.onStart = onStart;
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
                onStart();
                LogAt(time, "session_start");
            }
            return time;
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
            outbox.Add(type, last, player(), Id, fields);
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

        public void Beat()
        {
            long time = Touch();
            if (Id != null && time - last >= outbox.Options.Heartbeat.TotalMilliseconds)
            {
                LogAt(time, "session_heartbeat");
            }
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
