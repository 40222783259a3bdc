// Stands in for the parts of Unity that the package uses, with their behaviour as Unity documents it:
// one main thread that runs a frame at a time, and requests that go on in another once they have been sent.
#nullable disable
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net.Http;
using System.Reflection;
using System.Threading;
using System.Threading.Tasks;

namespace UnityEngine
{
    /// <summary>The player loop. It is no part of Unity's API.</summary>
    public sealed class Engine : SynchronizationContext
    {
        private static readonly ConcurrentQueue<Action> Posted = new ConcurrentQueue<Action>();
        private static Thread main;

        internal static readonly List<Component> Components = new List<Component>();

        public static bool AllowsHttp { get; set; } = true;

        public override void Post(SendOrPostCallback d, object state) => Posted.Enqueue(() => d(state));

        public static void Run(Action start)
        {
            main = Thread.CurrentThread;
            SetSynchronizationContext(new Engine());
            start();
            while (true)
            {
                Send("Update");
                for (int due = Posted.Count; due > 0 && Posted.TryDequeue(out Action work); due--)
                {
                    work();
                }
                Thread.Sleep(8);
            }
        }

        /// <summary>Calls a method of every component that has it, as Unity does.</summary>
        public static void Send(string message, params object[] arguments)
        {
            foreach (Component component in Components.ToArray())
            {
                component.Receive(message, arguments);
            }
        }

        public static bool IsMainThread => Thread.CurrentThread == main;

        internal static T OnMainThread<T>(T value) => IsMainThread ? value : throw new NotSupportedException("Unity's API can only be called from the main thread.");
    }

    public class Object
    {
        public static void DontDestroyOnLoad(Object target) => Engine.OnMainThread(target);
    }

    public class Component : Object
    {
        internal void Receive(string message, params object[] arguments) =>
            GetType().GetMethod(message, BindingFlags.Instance | BindingFlags.NonPublic | BindingFlags.Public)?.Invoke(this, arguments);
    }

    public class MonoBehaviour : Component { }

    public sealed class GameObject : Object
    {
        public GameObject(string name) => Engine.OnMainThread(name);

        public T AddComponent<T>() where T : Component
        {
            var component = Activator.CreateInstance<T>();
            Engine.Components.Add(component);
            component.Receive("Awake");
            return component;
        }
    }

    public sealed class SerializeField : Attribute { }

    public enum RuntimePlatform { IPhonePlayer = 8, WebGLPlayer = 17 }

    public static class Application
    {
        public static string persistentDataPath { get; set; }

        public static string version => Engine.OnMainThread("1.10");

#if UNITY_WEBGL
        public static RuntimePlatform platform => RuntimePlatform.WebGLPlayer;
#else
        public static RuntimePlatform platform => RuntimePlatform.IPhonePlayer;
#endif
    }

    public static class Debug
    {
        public static void LogWarning(object message) => Console.Error.WriteLine(message);
    }

    public static class GUILayout
    {
        public static bool Button(string text) => Engine.OnMainThread(false);
    }

    /// <summary>Keeps each key in a file.</summary>
    public static class PlayerPrefs
    {
        private static string PathOf(string key) => Path.Combine(Application.persistentDataPath, Uri.EscapeDataString(Engine.OnMainThread(key)));

        public static bool HasKey(string key) => File.Exists(PathOf(key));

        public static string GetString(string key) => HasKey(key) ? File.ReadAllText(PathOf(key)) : "";

        public static void SetString(string key, string value)
        {
            File.WriteAllText(PathOf("partial"), value);
            if (HasKey(key))
            {
                File.Replace(PathOf("partial"), PathOf(key), null);
            }
            else
            {
                File.Move(PathOf("partial"), PathOf(key));
            }
        }

        public static void DeleteKey(string key) => File.Delete(PathOf(key));

        public static void Save() { }
    }
}

namespace UnityEngine.Networking
{
    public class DownloadHandler
    {
        public string text { get; internal set; }
    }

    public sealed class DownloadHandlerBuffer : DownloadHandler { }

    public class UploadHandler
    {
        internal byte[] Data;
    }

    public sealed class UploadHandlerRaw : UploadHandler
    {
        public UploadHandlerRaw(byte[] data) => Data = data;
    }

    public class UnityWebRequest : IDisposable
    {
        private static readonly HttpClient Http = new HttpClient(new HttpClientHandler { AllowAutoRedirect = false });

        private readonly HttpRequestMessage request;
        private readonly CancellationTokenSource abort = new CancellationTokenSource();
        private HttpResponseMessage response;
        private volatile Result state;

        public enum Result { InProgress, Success, ConnectionError, ProtocolError, DataProcessingError }

        public UnityWebRequest(string url, string method, DownloadHandler downloadHandler, UploadHandler uploadHandler)
        {
            request = new HttpRequestMessage(new HttpMethod(method), Engine.OnMainThread(url)) { Content = new ByteArrayContent(uploadHandler.Data) };
            request.Headers.ExpectContinue = false;
            this.downloadHandler = downloadHandler;
        }

        public int redirectLimit { get; set; }

        public bool isDone => result != Result.InProgress;

        public Result result => Engine.OnMainThread(state);

        public long responseCode => (long)response.StatusCode;

        public string error { get; private set; }

        public DownloadHandler downloadHandler { get; }

        public void SetRequestHeader(string name, string value)
        {
            if (!request.Headers.TryAddWithoutValidation(name, value))
            {
                request.Content.Headers.TryAddWithoutValidation(name, value);
            }
        }

        public string GetResponseHeader(string name) => response.Headers.TryGetValues(name, out IEnumerable<string> values) ? values.First() : null;

        public object SendWebRequest()
        {
            if (!Engine.AllowsHttp && request.RequestUri.Scheme == "http")
            {
                throw new InvalidOperationException("Insecure connection not allowed");
            }
            return Task.Run(async () =>
            {
                try
                {
                    response = await Http.SendAsync(request, abort.Token);
                    downloadHandler.text = await response.Content.ReadAsStringAsync();
                    state = response.IsSuccessStatusCode ? Result.Success : Result.ProtocolError;
                }
                catch (Exception failure)
                {
                    error = failure.Message;
                    state = Result.ConnectionError;
                }
            });
        }

        public void Dispose() => abort.Cancel();
    }
}
