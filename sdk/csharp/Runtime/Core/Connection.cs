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

    /// <summary>A request, ready to be posted.</summary>
    internal sealed class Request
    {
        public Dictionary<string, string> Headers { get; } = new Dictionary<string, string> { ["Content-Type"] = "application/json" };

        public byte[] Body { get; set; } = Array.Empty<byte>();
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

        /// <summary>Posts once. The request has begun when this returns its task.</summary>
        public async Task<Reply> PostAsync(string path, Request request, NetworkTimeout timeout)
        {
            try
            {
                if (Refusal(path) is Reply refusal)
                {
                    return refusal;
                }
                using var cancel = new CancellationTokenSource();
                Task<HttpAnswer> answer = platform.PostAsync(UrlOf(path), request.Headers, request.Body, cancel.Token);
                if (await timeout.Within(answer))
                {
                    return Read(path, await answer);
                }
                cancel.Cancel();
                _ = answer.ContinueWith(late => late.Exception, CancellationToken.None, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Current);
                return new Reply { Error = "there was no answer in time" };
            }
            catch (Exception error)
            {
                return new Reply { Error = error.Message };
            }
        }

        /// <summary>Posts once, and reads no answer.</summary>
        public void PostLast(string path, string text, TimeSpan wait)
        {
            if (Refusal(path) == null)
            {
                Request request = Encode(text);
                platform.PostAndWait(UrlOf(path), request.Headers, request.Body, wait);
            }
        }

        private string UrlOf(string path) => options.Url.TrimEnd('/') + path;

        /// <summary>Returns why no request may be made now, or null.</summary>
        private Reply? Refusal(string path)
        {
            if (!allowed())
            {
                return new Reply { Error = "there is no consent" };
            }
            return Pause(path) > TimeSpan.Zero ? new Reply { Status = 429, Error = "the server has asked for a pause" } : null;
        }

        public Request Encode(string text)
        {
            var request = new Request { Body = Encoding.UTF8.GetBytes(text) };
            if (!string.IsNullOrEmpty(options.Key))
            {
                request.Headers["Authorization"] = "Bearer " + options.Key;
            }
            if (request.Body.Length > 1024 && platform.CanGzip)
            {
                using var zipped = new MemoryStream();
                using (var gzip = new GZipStream(zipped, CompressionMode.Compress))
                {
                    gzip.Write(request.Body, 0, request.Body.Length);
                }
                request.Body = zipped.ToArray();
                request.Headers["Content-Encoding"] = "gzip";
            }
            return request;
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
        public async Task<Reply> AskAsync(string path, string text, NetworkTimeout timeout)
        {
            Request request = Encode(text);
            for (int tries = 1; ; tries++)
            {
                Reply reply = await PostAsync(path, request, timeout);
                TimeSpan wait = Pause(path) + Jitter(100 * tries);
                if (!reply.IsTemporary || tries == MaxTries || wait >= timeout.Left)
                {
                    return reply;
                }
                await timeout.Within(platform.Delay(wait, CancellationToken.None));
            }
        }
    }
}
