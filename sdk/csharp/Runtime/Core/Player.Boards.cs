#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    public sealed partial class Player
    {
        private const int MaxHeld = 100;
        private const long PrefetchLifeMs = 30 * 60_000;
        private static readonly TimeSpan PrefetchTimeout = TimeSpan.FromSeconds(10);

        private readonly Dictionary<string, (JObject Request, Board Board, long At)> prefetched = new Dictionary<string, (JObject, Board, long)>();

        /// <summary>Counts what makes a board that is on its way out of date.</summary>
        private int changes;
        private bool heldIsComplete;

        /// <summary>The quests that were accepted here and have not ended.</summary>
        public IReadOnlyList<string> Held
        {
            get
            {
                lock (outbox.Gate)
                {
                    return held.ToArray();
                }
            }
        }

        /// <summary>Logs that the player took a quest from a board.</summary>
        public void Accept(Board board, string quest) => outbox.Guarded(() =>
        {
            session.Log("quest_accept", new JObject { ["quest"] = quest, ["proposal"] = board?.Proposal });
            Hold(held.Where(id => id != quest).Append(quest));
        });

        /// <summary>Logs that the player finished a quest.</summary>
        public void Submit(string quest) => End("quest_submit", quest);

        /// <summary>Logs that the player gave a quest up.</summary>
        public void Abandon(string quest) => End("quest_abandon", quest);

        /// <summary>Logs that a quest ran out.</summary>
        public void Expire(string quest) => End("quest_expire", quest);

        /// <summary>Says which quests the player holds, as after loading a saved game. From then on this overrules what Questlog has counted.</summary>
        public void SetHeld(IEnumerable<string> quests) => outbox.Guarded(() =>
        {
            Hold(quests);
            heldIsComplete = true;
        });

        private void End(string type, string quest) => outbox.Guarded(() =>
        {
            session.Log(type, new JObject { ["quest"] = quest });
            Hold(held.Where(id => id != quest));
        });

        private void Hold(IEnumerable<string> quests)
        {
            List<string> now = quests.ToList(), added = now.Except(held).ToList();
            foreach (string name in prefetched.Keys.Where(name => prefetched[name].Board.Quests.Any(quest => added.Contains(quest.Id))).ToArray())
            {
                prefetched.Remove(name);
            }
            changes += added.Count;
            held = now.Skip(now.Count - MaxHeld).ToList();
            serverIsBehind = true;
            Remember();
        }

        /// <summary>Returns a board to show now: the one prefetched, a new one, or else one drawn from the request's fallback.</summary>
        public async Task<Board> BoardAsync(BoardRequest? request = null)
        {
            request ??= new BoardRequest();
            string id = EventQueue.RandomId();
            Board? board = null;
            var body = new JObject();
            outbox.Guarded(() =>
            {
                body = Describe(request);
                if (prefetched.TryGetValue(request.Board ?? "", out var ready) && JToken.DeepEquals(ready.Request, body) && outbox.Now - ready.At < PrefetchLifeMs)
                {
                    board = ready.Board;
                }
                prefetched.Remove(request.Board ?? "");
            });
            if (board == null)
            {
                Reply reply = await AskForBoardAsync(id, body, outbox.Options.Timeout);
                if (reply.Status == 422)
                {
                    return new Board(id, Array.Empty<Quest>(), isFallback: false);
                }
                board = ReadBoard(reply);
            }
            outbox.Guarded(() =>
            {
                if (board == null)
                {
                    board = DrawFallback(id, request, body);
                    return;
                }
                session.Log("board_view", new JObject { ["proposal"] = board.Proposal });
                serverIsBehind = true;
            });
            return board ?? new Board(id, Array.Empty<Quest>(), isFallback: true);
        }

        /// <summary>Fetches a board, so that <see cref="BoardAsync"/> with the same request need not wait. It counts only once it is shown.</summary>
        public async Task PrefetchAsync(BoardRequest? request = null)
        {
            request ??= new BoardRequest();
            (JObject body, int before) = (new JObject(), -1);
            outbox.Guarded(() => (body, before) = (Describe(request), changes));
            Board? board = ReadBoard(await AskForBoardAsync(EventQueue.RandomId(), body, PrefetchTimeout));
            outbox.Guarded(() =>
            {
                if (board != null && before == changes)
                {
                    prefetched[request.Board ?? ""] = (body, board, outbox.Now);
                }
            });
        }

        private JObject Describe(BoardRequest request)
        {
            var merged = (JObject)context.DeepClone();
            merged.Merge(request.Context ?? new JObject());
            return new JObject
            {
                ["board"] = request.Board,
                ["context"] = merged,
                ["goals"] = Json.List(request.Goals),
                ["eligible"] = Json.List(request.Eligible),
                ["exclude"] = Json.List(request.Exclude),
            };
        }

        // Every board is asked for as a prefetch, so one that is lost to a timeout or a crash is not taken as refused.
        private Task<Reply> AskForBoardAsync(string id, JObject described, TimeSpan timeout)
        {
            var body = (JObject)described.DeepClone();
            body["id"] = id;
            body["prefetch"] = true;
            outbox.Guarded(() =>
            {
                body["exclude"] = Json.List(Json.Items(described["exclude"]).Select(Json.Text).Concat(held));
                body["active"] = Json.List(heldIsComplete ? held : null);
            });
            return AskAsync("/v1/proposals", body, timeout);
        }

        private static Board? ReadBoard(Reply reply) => reply.Answer?["quests"] is JArray quests
            ? new Board(Json.Text(reply.Answer["proposal"]), quests.OfType<JObject>().Select(Quest.From).ToArray(), isFallback: false)
            {
                RefreshesAt = Json.Time(reply.Answer["refreshes_at"]),
            }
            : null;

        private Board DrawFallback(string id, BoardRequest request, JObject described)
        {
            Quest[] quests = request.Fallback
                .Where(quest => request.Eligible?.Contains(quest.Id) != false && request.Exclude?.Contains(quest.Id) != true && !held.Contains(quest.Id))
                .OrderBy(_ => Guid.NewGuid()).Take(request.FallbackSize).ToArray();
            if (quests.Length > 0)
            {
                session.Log("quest_proposal", new JObject
                {
                    ["proposal"] = id,
                    ["board"] = request.Board,
                    ["quests"] = new JArray(quests.Select(quest => new JObject
                    {
                        ["id"] = quest.Id,
                        ["type"] = quest.Type,
                        ["tags"] = new JObject(quest.Tags.Select(tag => new JProperty(tag.Key, tag.Value))),
                    })),
                    ["context"] = described["context"],
                    ["active"] = Json.List(heldIsComplete ? held : null),
                });
            }
            return new Board(id, quests, isFallback: true);
        }
    }
}
