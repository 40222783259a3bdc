#nullable enable
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.IO.Compression;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Questlog
{
    /// <summary>The outcome of a request. The status is 0 if there was no answer, or none in JSON.</summary>
    internal sealed class Reply
    {
        public JObject? Answer { get; set; }

        public int Status { get; set; }

        public string Error { get; set; } = "";

        public bool IsTemporary => Status == 0 || Status == 408 || Status == 429 || Status >= 500;
    }

    /// <summary>
    /// Makes requests, and keeps to the server's Retry-After. Nothing in this library awaits with
    /// ConfigureAwait(false), whose continuations never run on WebGL.
    /// </summary>
    internal sealed class Connection
    {
        private const int MaxTries = 3;
        private static readonly Stopwatch Uptime = Stopwatch.StartNew();

        private readonly QuestlogOptions options;
        private readonly IPlatform platform;
        private readonly Func<bool> allowed;
        private readonly Dictionary<string, TimeSpan> pausedUntil = new Dictionary<string, TimeSpan>();

        public Connection(QuestlogOptions options, IPlatform platform, Func<bool> allowed)
        {
            this.options = options;
            this.platform = platform;
            this.allowed = allowed;
        }

        /// <summary>A clock that is never set.</summary>
        public static TimeSpan Elapsed => Uptime.Elapsed;

        /// <summary>Returns from half of a time to all of it, so that clients do not retry in step.</summary>
        public static TimeSpan Jitter(double milliseconds) => TimeSpan.FromMilliseconds(milliseconds * (0.5 + (Guid.NewGuid().ToByteArray()[0] / 510.0)));

        /// <summary>Returns how much longer the server has asked not to be called on a path.</summary>
        public TimeSpan Pause(string path)
        {
            lock (pausedUntil)
            {
                return pausedUntil.TryGetValue(path, out TimeSpan until) && until > Elapsed ? until - Elapsed : TimeSpan.Zero;
            }
        }

        /// <summary>Waits for a task, but no longer than a time, and returns whether it finished.</summary>
        public async Task<bool> Within(TimeSpan time, Task task)
        {
            using var cancel = new CancellationTokenSource();
            await Task.WhenAny(task, platform.Delay(time > TimeSpan.Zero ? time : TimeSpan.Zero, cancel.Token));
            cancel.Cancel();
            return task.IsCompleted;
        }

        /// <summary>Posts once. The text is made off the game's thread.</summary>
        public async Task<Reply> PostAsync(string path, Func<string> text, TimeSpan timeout)
        {
            try
            {
                var headers = new Dictionary<string, string> { ["Content-Type"] = "application/json" };
                if (!string.IsNullOrEmpty(options.Key))
                {
                    headers["Authorization"] = "Bearer " + options.Key;
                }
                byte[] body = await platform.Background(() => Encode(text(), headers));
                if (!allowed())
                {
                    return new Reply { Error = "there is no consent" };
                }
                if (Pause(path) > TimeSpan.Zero)
                {
                    return new Reply { Status = 429, Error = "the server has asked for a pause" };
                }
                using var cancel = new CancellationTokenSource();
                Task<HttpAnswer> request = platform.PostAsync(options.Url.TrimEnd('/') + path, headers, body, cancel.Token);
                if (await Within(timeout, request))
                {
                    return Read(path, await request);
                }
                cancel.Cancel();
                _ = request.ContinueWith(late => late.Exception, CancellationToken.None, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Current);
                return new Reply { Error = "there was no answer in time" };
            }
            catch (Exception error)
            {
                return new Reply { Error = error.Message };
            }
        }

        private byte[] Encode(string text, Dictionary<string, string> headers)
        {
            byte[] plain = Encoding.UTF8.GetBytes(text);
            if (plain.Length <= 1024 || !platform.CanGzip)
            {
                return plain;
            }
            using var zipped = new MemoryStream();
            using (var gzip = new GZipStream(zipped, CompressionMode.Compress))
            {
                gzip.Write(plain, 0, plain.Length);
            }
            headers["Content-Encoding"] = "gzip";
            return zipped.ToArray();
        }

        private Reply Read(string path, HttpAnswer response)
        {
            JObject? json = Json.Parse(response.Text);
            if (response.Status == 200)
            {
                return new Reply { Answer = json, Status = json == null ? 0 : 200, Error = "the answer is not Questlog's" };
            }
            if (response.Status == 0)
            {
                return new Reply { Error = response.Text };
            }
            if (!double.TryParse(response.RetryAfter, NumberStyles.None, CultureInfo.InvariantCulture, out double seconds) &&
                DateTimeOffset.TryParse(response.RetryAfter, CultureInfo.InvariantCulture, DateTimeStyles.None, out DateTimeOffset until))
            {
                seconds = (until - DateTimeOffset.UtcNow).TotalSeconds;
            }
            if (seconds > 0)
            {
                lock (pausedUntil)
                {
                    pausedUntil[path] = Elapsed + TimeSpan.FromSeconds(Math.Min(seconds, 3600));
                }
            }
            return new Reply { Status = response.Status, Error = FormattableString.Invariant($"status {response.Status}: {Json.Text(json?["error"])}") };
        }

        /// <summary>Posts the same request again after a temporary failure, while there is time.</summary>
        public async Task<Reply> AskAsync(string path, string text, TimeSpan deadline)
        {
            for (int tries = 1; ; tries++)
            {
                Reply reply = await PostAsync(path, () => text, deadline - Elapsed);
                TimeSpan wait = Pause(path) + Jitter(100 * tries);
                if (!reply.IsTemporary || tries == MaxTries || Elapsed + wait >= deadline)
                {
                    return reply;
                }
                await platform.Delay(wait, CancellationToken.None);
            }
        }
    }
}
