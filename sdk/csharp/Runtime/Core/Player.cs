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
        private readonly JObject context = new JObject();

        // These are kept from one run to the next.
        private bool loggedIn;
        private List<string> held;
        private JObject assignments;

        /// <summary>The id before a login, until there is consent to say so.</summary>
        private string? guest;
        private bool serverIsBehind;

        internal Player(Outbox outbox, string storedAs, string? id, JObject? stored, Action<Player> onClose)
        {
            this.outbox = outbox;
            this.storedAs = storedAs;
            this.onClose = onClose;
            session = new Session(outbox, () => Id!, served.Clear);
            Id = stored?["id"]?.Type == JTokenType.String ? Json.Text(stored["id"]) : id ?? NewGuest();
            loggedIn = JToken.DeepEquals(stored?["loggedIn"], new JValue(true));
            held = Json.Items(stored?["held"]).Select(Json.Text).ToList();
            assignments = stored?["assignments"] as JObject ?? new JObject();
        }

        /// <summary>The id that events are logged under.</summary>
        public string Id { get; private set; }

        private static string NewGuest() => "guest-" + EventQueue.RandomId();

        /// <summary>Sets text, a number or a boolean, such as a platform or a level, that goes with every request for a board or a parameter.</summary>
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
                Become(account, isAccount: true);
            }
            else if (account != Id)
            {
                session.Touch();
                (guest, Id, loggedIn) = (Id, account, true);
                JoinGuest();
            }
        });

        /// <summary>Goes on as a new guest.</summary>
        public void Logout() => outbox.Guarded(() =>
        {
            if (loggedIn)
            {
                Become(NewGuest(), isAccount: false);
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
                session.Log("alias", new JObject { ["previous"] = guest });
                (guest, serverIsBehind) = (null, true);
            }
            Remember();
        }

        private void Become(string id, bool isAccount)
        {
            session.End();
            (Id, loggedIn, guest) = (id, isAccount, null);
            (held, heldIsComplete) = (new List<string>(), false);
            ForgetAnswers();
            Remember();
            session.Touch();
        }

        private void ForgetAnswers()
        {
            assignments = new JObject();
            changes++;
            prefetched.Clear();
            served.Clear();
        }

        internal void Beat() => session.Beat();

        internal void Remember() => outbox.Remember(storedAs, Json.Write(new JObject
        {
            ["id"] = Id,
            ["loggedIn"] = loggedIn,
            ["held"] = Json.List(held),
            ["assignments"] = assignments.DeepClone(),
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
            TimeSpan deadline = Connection.Elapsed + timeout;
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
                await outbox.Connection.Within(TimeSpan.FromTicks(timeout.Ticks / 2), outbox.FlushAsync());
            }
            Reply reply = await outbox.Connection.AskAsync(path, Json.Write(request), deadline);
            if (reply.Answer == null && !reply.IsTemporary)
            {
                outbox.Report(path + ": " + reply.Error);
            }
            return reply;
        }
    }
}
