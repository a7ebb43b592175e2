// Hides the articles that the form's filters rule out.
addEventListener("DOMContentLoaded", () => {
  const form = document.querySelector("form");
  if (!form) return;
  const articles = [...document.querySelectorAll("article")];
  const { label, low, high, mistakes, count } = form.elements;
  const wanted = ({ labels, confidence, mistake }) =>
    (!label?.value || labels.split(" ").includes(label.value)) &&
    (!low || (100 * confidence >= low.value && 100 * confidence <= (high.value || 100))) &&
    (!mistakes?.checked || mistake === "1");
  const apply = () => {
    for (const article of articles) article.hidden = !wanted(article.dataset);
    count.value = `${articles.filter((article) => !article.hidden).length} of ${articles.length}`;
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  apply();
});
