// Declares the parts of Unity's API that the package uses, so that its types can be checked without Unity.
using System;

namespace UnityEngine
{
    public class Object
    {
        public static extern void DontDestroyOnLoad(Object target);
    }

    public class Component : Object { }

    public class MonoBehaviour : Component { }

    public sealed class GameObject : Object
    {
        public extern GameObject(string name);
        public extern T AddComponent<T>() where T : Component;
    }

    public sealed class SerializeField : Attribute { }

    public enum RuntimePlatform { }

    public static class Application
    {
        public static extern string persistentDataPath { get; }
        public static extern RuntimePlatform platform { get; }
    }

    public static class Debug
    {
        public static extern void LogWarning(object message);
    }

    public static class GUILayout
    {
        public static extern bool Button(string text);
    }

    public static class PlayerPrefs
    {
        public static extern bool HasKey(string key);
        public static extern string GetString(string key);
        public static extern void SetString(string key, string value);
        public static extern void DeleteKey(string key);
        public static extern void Save();
    }
}

namespace UnityEngine.Networking
{
    public class DownloadHandler
    {
        public extern string text { get; }
    }

    public sealed class DownloadHandlerBuffer : DownloadHandler { }

    public class UploadHandler { }

    public sealed class UploadHandlerRaw : UploadHandler
    {
        public extern UploadHandlerRaw(byte[] data);
    }

    public class UnityWebRequest : IDisposable
    {
        public enum Result { InProgress, Success, ConnectionError, ProtocolError, DataProcessingError }

        public extern UnityWebRequest(string url, string method, DownloadHandler downloadHandler, UploadHandler uploadHandler);
        public extern int redirectLimit { get; set; }
        public extern bool isDone { get; }
        public extern Result result { get; }
        public extern long responseCode { get; }
        public extern string error { get; }
        public extern DownloadHandler downloadHandler { get; }
        public extern void SetRequestHeader(string name, string value);
        public extern string GetResponseHeader(string name);
        public extern object SendWebRequest();
        public extern void Dispose();
    }
}
