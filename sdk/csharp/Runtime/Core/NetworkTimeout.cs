#nullable enable
using System;
using System.Threading;
using System.Threading.Tasks;

namespace Questlog
{
    /// <summary>
    /// Time to wait for the network. Time in which the game ran no frame is not counted, as when it loads a
    /// level or is paused, since nothing could be sent or read in it.
    /// </summary>
    internal sealed class NetworkTimeout
    {
        /// <summary>A delay that ends later than this was held up.</summary>
        private static readonly TimeSpan Late = TimeSpan.FromMilliseconds(150);

        private readonly IPlatform platform;
        private readonly TimeSpan longestStep;

        public NetworkTimeout(IPlatform platform, TimeSpan length)
        {
            this.platform = platform;
            Left = length;
            longestStep = TimeSpan.FromMilliseconds(Math.Max(Math.Min(length.TotalMilliseconds / 10, 100), 1));
        }

        public TimeSpan Left { get; private set; }

        /// <summary>Waits for a task, for no longer than the time that is left or the most that is given, and returns whether it finished.</summary>
        public async Task<bool> Within(Task task, TimeSpan? most = null)
        {
            TimeSpan until = most < Left ? Left - most.Value : TimeSpan.Zero;
            using var cancel = new CancellationTokenSource();
            while (!task.IsCompleted && Left > until)
            {
                TimeSpan started = Connection.Elapsed;
                await Task.WhenAny(task, platform.Delay(longestStep, cancel.Token));
                TimeSpan took = Connection.Elapsed - started;
                Left -= took > longestStep + Late ? longestStep : took;
            }
            cancel.Cancel();
            return task.IsCompleted;
        }
    }
}
