#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;

namespace Questlog
{
    /// <summary>The platform of Godot and of servers. Unity has its own.</summary>
    internal sealed class DotNetPlatform : IPlatform
    {
        private static readonly Lazy<HttpClient> Http = new Lazy<HttpClient>(
            () => new HttpClient(new HttpClientHandler { AllowAutoRedirect = false, UseCookies = false }));

        public bool CanGzip => true;

        public Task Delay(TimeSpan time, CancellationToken cancel) => Task.Delay(time, cancel);

        public Task<T> Background<T>(Func<T> work) => Task.Run(work);

        public void PostAndWait(string url, IReadOnlyDictionary<string, string> headers, byte[] body, TimeSpan time) =>
            PostAsync(url, headers, body, CancellationToken.None).ContinueWith(post => post.Exception, TaskScheduler.Default).Wait(time);

        // Looking up a proxy or a name may block, so even the start of a request is kept off the caller's thread.
        public Task<HttpAnswer> PostAsync(string url, IReadOnlyDictionary<string, string> headers, byte[] body, CancellationToken cancel) =>
            Task.Run(async () =>
            {
                using var request = new HttpRequestMessage(HttpMethod.Post, url) { Content = new ByteArrayContent(body) };
                request.Headers.ExpectContinue = false;
                foreach (KeyValuePair<string, string> header in headers)
                {
                    if (!request.Headers.TryAddWithoutValidation(header.Key, header.Value))
                    {
                        request.Content.Headers.TryAddWithoutValidation(header.Key, header.Value);
                    }
                }
                using HttpResponseMessage response = await Http.Value.SendAsync(request, cancel);
                return new HttpAnswer
                {
                    Status = (int)response.StatusCode,
                    Text = await response.Content.ReadAsStringAsync(),
                    RetryAfter = response.Headers.TryGetValues("Retry-After", out IEnumerable<string>? values) ? values.First() : null,
                };
            }, cancel);
    }
}
