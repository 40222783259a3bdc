#nullable enable
using System;
using System.Threading.Tasks;

namespace Questlog
{
    /// <summary>The state of asking for something that the game has used in this run. The caller holds the gate.</summary>
    internal sealed class InUse
    {
        /// <summary>An answer is asked for again after this, so that a stopped variant is gone within five minutes.</summary>
        private const long AnswerLifeMs = 4 * 60_000;
        private const long RetryMs = 5000;

        private long askedAt;
        private long lifeMs;
        private int failures;

        /// <summary>What the game's latest request told the server of the player.</summary>
        public string Question { get; set; } = "";

        /// <summary>Ends when that request has.</summary>
        public Task Asked { get; set; } = Task.CompletedTask;

        /// <summary>Counts requests, so that the answer to an older one is dropped.</summary>
        public int Requests { get; set; }

        public bool IsStale(long now) => now < askedAt || now >= askedAt + lifeMs;

        public void Expire() => lifeMs = 0;

        /// <summary>Keeps the answer fresh while a request is under way, and returns the request's number.</summary>
        public int Begin(long now)
        {
            (askedAt, lifeMs) = (now, AnswerLifeMs);
            return ++Requests;
        }

        /// <summary>Makes the next request due at once after a first failure, and then later and later.</summary>
        public void Settle(bool answered)
        {
            failures = answered ? 0 : failures + 1;
            if (!answered)
            {
                lifeMs = Math.Min(((1L << Math.Min(failures - 1, 16)) - 1) * RetryMs, AnswerLifeMs);
            }
        }
    }
}
