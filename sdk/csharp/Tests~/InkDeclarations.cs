// The parts of inkle's ink-engine-runtime that InkLog uses, so that it can be compiled and analysed where that is not at hand.
#pragma warning disable CS0067, CS0649
using System;
using System.Collections.Generic;

namespace Ink.Runtime
{
    public class Story
    {
        public event Action<Choice> onMakeChoice;
        public event Action<string, object[]> onChoosePathString;
        public extern StoryState state { get; }
        public extern VariablesState variablesState { get; }
        public extern List<Choice> currentChoices { get; }
        public extern string currentFlowName { get; }
        public extern bool currentFlowIsDefaultFlow { get; }
        public extern string ToJson();
    }

    public class StoryState
    {
        public extern int currentTurnIndex { get; }
        public extern int storySeed { get; }
        public extern string ToJson();
        public extern void LoadJson(string json);
    }

    public class VariablesState
    {
        public extern object this[string variableName] { get; }
        public extern IEnumerator<string> GetEnumerator();
    }

    public class Choice
    {
        public extern string text { get; }
        public extern int index { get; }
    }

    public struct InkListItem
    {
        public extern string fullName { get; }
    }

    public class InkList : Dictionary<InkListItem, int>
    {
    }
}
