#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>
    /// One player's events, boards and experiments. It may be used from any thread. No method throws,
    /// and only those that return a task wait for anything.
    /// </summary>
    public sealed partial class Player
    {
        private readonly Outbox outbox;
        private readonly string storedAs;
        private readonly Action<Player> onClose;
        private readonly Session session;
        private readonly JObject context;

        // These are kept from one run to the next.
        private bool loggedIn;
        private List<string> held;
        private JObject assignments;
        private JObject? flags;

        /// <summary>Proves that a guest's id is this device's. An id from an earlier SDK has none.</summary>
        private string? secret;

        /// <summary>The experiments whose last request got no answer, so that the game went on without its variant.</summary>
        private readonly List<string> missed;

        /// <summary>The id before a login, until there is consent to say so.</summary>
        private string? guest;
        private bool serverIsBehind;

        internal Player(Outbox outbox, string storedAs, string? id, JObject? stored, Action<Player> onClose)
        {
            this.outbox = outbox;
            this.storedAs = storedAs;
            this.onClose = onClose;
            // A player with an id may be on another machine, as on a game server.
            context = id == null && Device.Platform != null ? new JObject { ["platform"] = Device.Platform } : new JObject();
            context.Merge(outbox.Options.Context ?? new JObject());
            session = new Session(outbox, () => Id!, context);
            if (stored?["id"]?.Type == JTokenType.String)
            {
                (Id, secret) = (Json.Text(stored["id"]), Json.Text(stored["secret"]));
            }
            else
            {
                (Id, secret) = id == null ? Device.NewGuest() : (id, null);
            }
            flags = stored?["flags"] as JObject;
            missed = Json.Items(stored?["missed"]).Select(Json.Text).ToList();
            loggedIn = JToken.DeepEquals(stored?["loggedIn"], new JValue(true));
            held = Json.Items(stored?["held"]).Select(Json.Text).ToList();
            assignments = stored?["assignments"] as JObject ?? new JObject();
        }

        /// <summary>The id that events are logged under.</summary>
        public string Id { get; private set; }

        /// <summary>Sets text, a number or a boolean, such as a platform or a level, that goes with the start of each session and with every request for a board or a parameter.</summary>
        public void SetContext(string name, JToken value) => outbox.Guarded(() => context[name] = value);

        /// <summary>Logs an event of any type.</summary>
        public void Track(string type, JObject? fields = null) => outbox.Guarded(() => session.Log(type, fields));

        /// <summary>Logs an amount.</summary>
        public void Metric(string name, double value) => Track("metric", new JObject { ["name"] = name, ["value"] = value });

        /// <summary>Logs a yes or no.</summary>
        public void Metric(string name, bool value) => Track("metric", new JObject { ["name"] = name, ["value"] = value });

        /// <summary>Goes on as an account. A guest is joined to it, with their history and variants; another account is not.</summary>
        public void Login(string account) => outbox.Guarded(() =>
        {
            if (string.IsNullOrEmpty(account))
            {
                outbox.Report("login needs the account's id");
            }
            else if (account != Id && loggedIn)
            {
                Become(account);
            }
            else if (account != Id)
            {
                session.Touch();
                session.LogStart();
                foreach (InUse use in Uses)
                {
                    use.Expire();
                }
                (guest, Id, loggedIn) = (Id, account, true);
                JoinGuest();
            }
        });

        /// <summary>Goes on as a new guest.</summary>
        public void Logout() => outbox.Guarded(() =>
        {
            if (loggedIn)
            {
                Become(null);
            }
        });

        /// <summary>Ends the session. Events that follow belong to none, and are not play.</summary>
        public void Suspend() => outbox.Guarded(session.Suspend);

        /// <summary>Begins a new session.</summary>
        public void Resume() => outbox.Guarded(session.Resume);

        /// <summary>Ends the session and lets go of the player, as when they leave a server.</summary>
        public void Close() => outbox.Guarded(() =>
        {
            session.Suspend();
            onClose(this);
        });

        private void JoinGuest()
        {
            if (guest != null && outbox.Consent)
            {
                var fields = new JObject { ["previous"] = guest };
                if (!string.IsNullOrEmpty(secret))
                {
                    fields["proof"] = secret;
                }
                session.Log("alias", fields);
                (guest, secret, serverIsBehind) = (null, null, true);
            }
            Remember();
        }

        /// <summary>Goes on as another person: an account, or with none a new guest.</summary>
        private void Become(string? account)
        {
            session.End();
            (Id, secret) = account == null ? Device.NewGuest() : (account, null);
            (loggedIn, guest) = (account != null, null);
            (held, heldIsComplete) = (new List<string>(), false);
            ForgetAnswers();
            Remember();
            session.Touch();
        }

        internal void Beat()
        {
            long now = session.Beat();
            if (session.Id != null)
            {
                RefreshAnswers(now);
            }
        }

        internal void LogStart() => session.LogStart();

        internal void Remember() => outbox.Remember(storedAs, Json.Write(new JObject
        {
            ["id"] = Id,
            ["secret"] = secret,
            ["missed"] = Json.List(missed),
            ["loggedIn"] = loggedIn,
            ["held"] = Json.List(held),
            ["assignments"] = assignments.DeepClone(),
            ["flags"] = flags?.DeepClone(),
        }));

        internal void FollowConsent()
        {
            if (outbox.Consent)
            {
                session.Touch();
                JoinGuest();
                return;
            }
            session.Id = null;
            ForgetAnswers();
        }

        /// <summary>Asks on the player's behalf, after giving events that bear on the answer half of the time to get there first.</summary>
        private async Task<Reply> AskAsync(string path, JObject request, TimeSpan timeout)
        {
            var patience = new NetworkTimeout(outbox.Platform, timeout);
            bool catchUp;
            lock (outbox.Gate)
            {
                if (!outbox.Consent)
                {
                    return new Reply();
                }
                session.Touch();
                request["player"] = Id;
                request["session"] = session.Id;
                catchUp = serverIsBehind && !outbox.Failing;
                serverIsBehind &= !catchUp;
            }
            if (catchUp)
            {
                await patience.Within(outbox.FlushAsync(), TimeSpan.FromTicks(timeout.Ticks / 2));
            }
            Reply reply = await outbox.Connection.AskAsync(path, Json.Write(Json.WithoutNulls(request)), patience);
            if (reply.Answer == null && !reply.IsTemporary)
            {
                outbox.Report(path + ": " + reply.Error);
            }
            return reply;
        }
    }
}
