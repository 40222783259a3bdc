#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>
    /// What a game needs of Questlog. It may be used from any thread, and no method throws: see
    /// <see cref="QuestlogOptions.OnError"/>. In Unity, make one with QuestlogUnity.Create.
    /// </summary>
    public sealed class QuestlogClient : IDisposable
    {
        private readonly Outbox outbox;
        private readonly Task loaded;
        private readonly Dictionary<string, Task<Player>> opened = new Dictionary<string, Task<Player>>();
        private readonly HashSet<Player> players = new HashSet<Player>();
        private volatile bool closed;
        private bool suspended;

        /// <summary>Makes a client, and begins to read what earlier runs left unsent.</summary>
        public QuestlogClient(QuestlogOptions options)
        {
            outbox = new Outbox(options?.Copy() ?? new QuestlogOptions());
            loaded = outbox.InBackground("stored events cannot be read", outbox.Load);
            _ = RunAsync();
        }

        /// <summary>How many events a full queue has dropped since that was last reported to the server.</summary>
        public int Dropped => outbox.Queue.Dropped;

        private async Task RunAsync()
        {
            await loaded;
            while (true)
            {
                await outbox.Platform.Delay(outbox.Options.FlushInterval, CancellationToken.None);
                if (closed)
                {
                    return;
                }
                ForEachPlayer(player => player.Beat());
                outbox.FlushIfDue();
            }
        }

        private void ForEachPlayer(Action<Player> act) => outbox.Guarded(() =>
        {
            foreach (Player player in players.ToArray())
            {
                act(player);
            }
        });

        /// <summary>Returns a player, and begins their session. With no id it is this device's: a guest until they log in.</summary>
        public Task<Player> PlayerAsync(string? id = null)
        {
            id = string.IsNullOrEmpty(id) ? null : id;
            string name = id == null ? "v1-device" : "v1-player-" + id;
            lock (outbox.Gate)
            {
                if (!opened.TryGetValue(name, out Task<Player>? player))
                {
                    player = opened[name] = OpenAsync(name, id);
                }
                return player;
            }
        }

        private async Task<Player> OpenAsync(string name, string? id)
        {
            await loaded;
            JObject? stored = null;
            await outbox.InBackground("a player's stored state cannot be read", () => stored = Json.Parse(outbox.Queue.Get(name)));
            var player = new Player(outbox, name, id, stored, closing =>
            {
                if (players.Remove(closing))
                {
                    opened.Remove(name);
                }
            });
            if (stored == null && id == null)
            {
                outbox.Guarded(player.Remember); // before any event, so that no crash leaves one under an id that is then forgotten
                await outbox.SaveAsync();
            }
            outbox.Guarded(() =>
            {
                players.Add(player);
                (suspended || closed ? player.Suspend : (Action)player.Resume)();
            });
            return player;
        }

        /// <summary>Turns sending and storing on or off. Turning it off also erases what this device has stored, and holds in later runs until it is turned on again.</summary>
        public void SetConsent(bool consent) => outbox.Guarded(() =>
        {
            outbox.Consent = consent;
            outbox.Queue.Answer = consent;
            if (!consent)
            {
                outbox.Queue.Clear();
            }
            _ = SaveAsync();
            ForEachPlayer(player => player.FollowConsent());
        });

        /// <summary>
        /// Ends every session, stores the queue and sends its newest events, which blocks for up to
        /// half a second. Call it when the game goes to the background, from which it may never return.
        /// </summary>
        public void Suspend()
        {
            outbox.Guarded(() => suspended = true);
            ForEachPlayer(player => player.Suspend());
            outbox.SaveAndSendLast(TimeSpan.FromSeconds(0.5));
        }

        /// <summary>Begins a new session for every player.</summary>
        public void Resume() => outbox.Guarded(() =>
        {
            suspended = false;
            ForEachPlayer(player => player.Resume());
        });

        /// <summary>Stores what is queued now, as happens anyway within 50 ms, and returns whether it could.</summary>
        public async Task<bool> SaveAsync()
        {
            ForEachPlayer(player => player.LogStart());
            await loaded;
            return await outbox.SaveAsync();
        }

        /// <summary>Sends what is queued now, and returns whether all of it got there. What did not stays queued.</summary>
        public async Task<bool> FlushAsync()
        {
            await SaveAsync();
            bool sent = await outbox.FlushAsync();
            await outbox.SaveAsync();
            return sent;
        }

        /// <summary>Ends every session, stores the queue, and tries for the options' timeout to send it.</summary>
        public async Task CloseAsync()
        {
            closed = true;
            ForEachPlayer(player => player.Close());
            await SaveAsync();
            await new NetworkTimeout(outbox.Platform, outbox.Options.Timeout).Within(FlushAsync());
        }

        /// <summary>Ends every session, stores the queue and sends its newest events, which blocks for up to a second. It suits a game that is quitting.</summary>
        public void Dispose()
        {
            closed = true;
            ForEachPlayer(player => player.Close());
            outbox.SaveAndSendLast(TimeSpan.FromSeconds(1));
        }
    }
}
